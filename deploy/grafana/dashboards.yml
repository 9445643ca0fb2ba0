# This has Grafana load service/grafana.json, which docker-compose.yml mounts in this folder.
apiVersion: 1
providers:
  - name: Tactful
    type: file
    options: {path: /etc/grafana/dashboards}
