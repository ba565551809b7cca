global:
  scrape_interval: 10s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: cultivar-broker
    static_configs:
      - targets: ["broker:9470"]
  - job_name: cultivar-worker
    dns_sd_configs:
      - { names: [cpu, cuda, models], type: A, port: 9470 }
