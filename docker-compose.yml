# Secrets come from .env: see .env.example. There is no default for either.
#   docker compose up -d                                          on the CPU
#   docker compose --profile gpu up -d service-gpu worker-gpu prometheus
name: tactful

x-store: &store
  TACTFUL_DATABASE_URL: postgresql://tactful@postgres/tactful
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  TACTFUL_REDIS_URL: redis://redis:6379/0
  TACTFUL_POLICY: ${TACTFUL_POLICY:-laplace}

x-tactful: &tactful
  build: {context: ., args: {DEVICE: cpu}}
  restart: unless-stopped
  stop_grace_period: 45s
  volumes: ["data:/data", "cache:/cache"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-gpu: &gpu
  profiles: [gpu]
  build: {context: ., args: {DEVICE: cuda}}
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  service: &service
    <<: *tactful
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *store
      TACTFUL_ADMIN_KEY: ${TACTFUL_ADMIN_KEY:?set TACTFUL_ADMIN_KEY in .env}
    ports: ["127.0.0.1:${TACTFUL_PORTS:-8000}:8000"]

  worker: &worker
    <<: *tactful
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9100"]
    environment: *store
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

secrets:
  admin_key: {environment: TACTFUL_ADMIN_KEY}

volumes: {data: {}, cache: {}, postgres: {}, prometheus: {}}
