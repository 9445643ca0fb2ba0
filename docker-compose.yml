# Secrets and settings come from .env: see .env.example, and docs/run/docker.md.
#   docker compose up -d                                          on the CPU
#   docker compose --profile grafana up -d                        with a dashboard too
#   docker compose --profile gpu up -d service-gpu worker-gpu prometheus
name: tactful

# Every line of .env reaches Tactful. What is set here wins over it.
x-environment: &environment
  TACTFUL_DATABASE_URL: ${TACTFUL_DATABASE_URL:-postgresql://tactful@postgres/tactful}
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  TACTFUL_REDIS_URL: ${TACTFUL_REDIS_URL:-redis://redis:6379/0}
  # These two may also come from the shell.
  TACTFUL_ADMIN_KEY: ${TACTFUL_ADMIN_KEY:?set TACTFUL_ADMIN_KEY in .env}
  TACTFUL_POLICY: ${TACTFUL_POLICY:-laplace}
  # These are the volumes. Any other folder would be lost with the container.
  TACTFUL_DATA_DIR: /data
  TACTFUL_CACHE_DIR: /cache/tactful
  HF_HOME: /cache/huggingface

x-tactful: &tactful
  build:
    context: .
    args:
      BASE: ${IMAGE_BASE:-python:3.12-slim}
      DEVICE: cpu
      EXTRA: ${IMAGE_EXTRA:-slim}
  env_file: [{path: .env, required: false}]
  environment: *environment
  restart: unless-stopped
  stop_grace_period: 45s
  volumes: ["data:/data", "cache:/cache"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-gpu: &gpu
  profiles: [gpu]
  build:
    context: .
    args:
      BASE: ${IMAGE_BASE:-python:3.12-slim}
      DEVICE: cuda
      EXTRA: server
  environment:
    <<: *environment
    # With these it exits where it finds no GPU, and never falls back to the CPU.
    TACTFUL_DEVICE: cuda
    TACTFUL_BACKEND: torch
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  service: &service
    <<: *tactful
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:${TACTFUL_PORTS:-8000}:8000"]

  worker: &worker
    <<: *tactful
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9100"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9100), 3)"]

  service-gpu:
    <<: [*gpu, *service]
    ports: ["127.0.0.1:${TACTFUL_GPU_PORTS:-8001}:8000"]
    networks: {default: {aliases: [service]}}

  worker-gpu:
    <<: [*gpu, *worker]
    networks: {default: {aliases: [worker]}}

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: tactful
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tactful]
      interval: 3s
      retries: 20

  redis:
    image: redis:8
    restart: unless-stopped
    # It holds only wake-ups, so it needs no disk.
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s
      retries: 20

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    secrets: [admin_key]
    volumes:
      - ./service/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./service/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    profiles: [grafana]
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    depends_on: [prometheus]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-${TACTFUL_ADMIN_KEY:?set TACTFUL_ADMIN_KEY in .env}}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tactful.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/tactful.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/tactful.yml:ro
      - ./service/grafana.json:/etc/grafana/dashboards/tactful.json:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]

secrets:
  admin_key: {environment: TACTFUL_ADMIN_KEY}

volumes: {data: {}, cache: {}, postgres: {}, prometheus: {}, grafana: {}}
