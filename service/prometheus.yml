# docker-compose.yml uses this file. A DNS look-up finds every replica and every worker.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tactful-service
    authorization: {credentials_file: /run/secrets/admin_key}
    dns_sd_configs: [{names: [service], type: A, port: 8000}]
  - job_name: tactful-worker
    dns_sd_configs: [{names: [worker], type: A, port: 9100}]
