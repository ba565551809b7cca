# A cluster on one host, watched by Prometheus and Grafana. Run make-secrets.sh first.
name: cultivar

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-cultivar: &cultivar
  <<: *confined
  image: ${CULTIVAR_IMAGE:-cultivar}
  pull_policy: never
  # Kernels are built and loaded there.
  tmpfs: ["/tmp:exec,mode=1777", "/home/cultivar:exec,uid=10001,gid=10001"]

x-worker: &worker
  <<: *cultivar
  secrets: [key]
  networks: [cluster]
  stop_grace_period: 30s

services:
  redis:
    <<: *cultivar
    command: store.sh
    secrets: [CULTIVAR_REDIS_PASSWORD]
    volumes: ["store:/data"]
    networks: [store]

  broker:
    <<: *cultivar
    command: >-
      cultivar broker --dir /data --redis redis://cultivar@redis:6379
      --listen tcp://0.0.0.0:7470 --key /run/secrets/key --metrics 0.0.0.0:9470
    depends_on: [redis]
    secrets: [key, CULTIVAR_REDIS_PASSWORD]
    volumes: ["broker:/data"]
    networks: [store, cluster, outside]
    ports: ["127.0.0.1:7470:7470"]

  cpu:
    <<: *worker
    profiles: [cpu]
    command: >-
      cultivar worker --target cpu
      --broker tcp://broker:7470 --key /run/secrets/key --metrics 0.0.0.0:9470

  cuda:
    <<: *worker
    profiles: [cuda]
    image: ${CULTIVAR_CUDA_IMAGE:-cultivar-cuda}
    command: >-
      cultivar worker --target cuda
      --broker tcp://broker:7470 --key /run/secrets/key --metrics 0.0.0.0:9470
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  models:
    <<: *worker
    profiles: [models]
    command: >-
      cultivar worker --no-device --model "${CULTIVAR_MODEL:-}"
      --broker tcp://broker:7470 --key /run/secrets/key --metrics 0.0.0.0:9470
    secrets:
      - key
      - { source: model-key, target: "${CULTIVAR_MODEL_KEY_NAME:-OPENAI_API_KEY}" }
    networks: [cluster, outside]

  prometheus:
    <<: *confined
    image: docker.io/prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    networks: [cluster, monitoring]

  grafana:
    <<: *confined
    image: docker.io/grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/searches.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana-password]
    tmpfs: [/tmp]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/cultivar.yaml:ro
      - ../monitoring/grafana-provider.yaml:/etc/grafana/provisioning/dashboards/cultivar.yaml:ro
      - ../monitoring/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    networks: [monitoring, outside]
    ports: ["127.0.0.1:3000:3000"]

# Workers that run generated code have no route to Redis, or out.
networks:
  store: { internal: true }
  cluster: { internal: true }
  monitoring: { internal: true }
  outside:

volumes:
  store:
  broker:
  prometheus:
  grafana:

secrets:
  key: { file: secrets/key }
  CULTIVAR_REDIS_PASSWORD: { file: secrets/redis-password }
  model-key: { file: secrets/model-key }
  grafana-password: { file: secrets/grafana-password }
