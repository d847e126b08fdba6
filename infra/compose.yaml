# The cluster on one machine with Docker. docs/cluster.md shows how to make the passwords.
name: scen

x-scen: &scen
  image: scen-worker
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 1m # Docker's own 10 s would kill each service here before it has stopped.
  environment: &client
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: scen:${SCEN_PREFECT_PASSWORD:?see docs/cluster.md}
    AWS_ENDPOINT_URL: http://seaweedfs:8333
    AWS_ACCESS_KEY_ID: scen
    AWS_SECRET_ACCESS_KEY: ${SCEN_S3_PASSWORD:?see docs/cluster.md}
    AWS_DEFAULT_REGION: us-east-1
    SCEN_STORE: s3://scen/store
    SCEN_STUDY_STORAGE: postgresql://scen:${SCEN_POSTGRES_PASSWORD:?see docs/cluster.md}@postgres/studies
    SCEN_CPU_POOL: ${SCEN_CPU_POOL:-}
    SCEN_GPU_POOL: ${SCEN_GPU_POOL:-}
    SCEN_POOL_WIDTH: ${SCEN_POOL_WIDTH:-8}
    SCEN_CHECKPOINT_SECONDS: ${SCEN_CHECKPOINT_SECONDS:-30}

x-worker: &worker
  <<: *scen
  volumes: [cache:/cache]
  depends_on:
    setup: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      POSTGRES_USER: scen
      POSTGRES_PASSWORD: ${SCEN_POSTGRES_PASSWORD}
      POSTGRES_DB: prefect
    configs:
      - { source: studies, target: /docker-entrypoint-initdb.d/studies.sql }
    ports: ["${SCEN_BIND:-127.0.0.1}:4201:5432"]
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=scen, --dbname=prefect]
      interval: 5s
      start_period: 1m

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    stop_grace_period: 1m
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=1000 -volume.preStopSeconds=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -s3.config=/etc/seaweedfs/s3.json
    configs:
      - { source: s3, target: /etc/seaweedfs/s3.json }
    ports: ["${SCEN_BIND:-127.0.0.1}:4202:8333"]
    volumes: [seaweedfs:/data]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 1m

  prefect:
    <<: *scen
    build: { context: .., dockerfile: infra/Dockerfile, args: { CUDA: "${SCEN_CUDA:-cu132}" } }
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://scen:${SCEN_POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: scen:${SCEN_PREFECT_PASSWORD}
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    ports: ["${SCEN_BIND:-127.0.0.1}:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 10s
      start_period: 5m

  setup:
    <<: *scen
    restart: "no"
    command: [sh, -c, "python -m infra.bucket && python -m infra.setup"]
    environment:
      <<: *client
      SCEN_NIGHTLY_DATASET: ${SCEN_NIGHTLY_DATASET:-}
      SCEN_NIGHTLY_CONFIG: ${SCEN_NIGHTLY_CONFIG:-}
      SCEN_NIGHTLY_PROMOTE: ${SCEN_NIGHTLY_PROMOTE:-}
      SCEN_NIGHTLY_CRON: ${SCEN_NIGHTLY_CRON:-}
      SCEN_NIGHTLY_TIMEZONE: ${SCEN_NIGHTLY_TIMEZONE:-}
      SCEN_TAG_IMAGES: ${SCEN_TAG_IMAGES:-}
      SCEN_TAG_RUN: ${SCEN_TAG_RUN:-}
      SCEN_TAG_PRECISION: ${SCEN_TAG_PRECISION:-}
      SCEN_TAG_UNSEEN_SHARE: ${SCEN_TAG_UNSEEN_SHARE:-}
      SCEN_TAG_CRON: ${SCEN_TAG_CRON:-}
      SCEN_TAG_TIMEZONE: ${SCEN_TAG_TIMEZONE:-}
      SCEN_LOST_SECONDS: ${SCEN_LOST_SECONDS:-}
      SCEN_POD_WAIT_SECONDS: ${SCEN_POD_WAIT_SECONDS:-}
    depends_on:
      prefect: { condition: service_healthy }
      seaweedfs: { condition: service_healthy }

  cpu-worker:
    <<: *worker
    command: python -m infra.workers cpu

  gpu-workers:
    <<: *worker
    command: python -m infra.workers gpu
    shm_size: 8gb
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

configs:
  studies:
    content: CREATE DATABASE studies;
  s3:
    content: >-
      {"identities": [{"name": "scen", "actions": ["Admin", "Read", "Write", "List"],
      "credentials": [{"accessKey": "scen", "secretKey": "${SCEN_S3_PASSWORD}"}]}]}

volumes:
  postgres:
  seaweedfs:
  cache:
