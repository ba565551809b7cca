apiVersion: 1
providers:
  - name: Cultivar
    folder: Cultivar
    type: file
    options:
      path: /etc/grafana/dashboards
