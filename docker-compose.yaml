# `make up` writes the secrets to .env and starts this. `make up PROFILE=gpu` uses a GPU.
name: aspectkg

x-settings: &settings
  ASPECTKG_API_KEYS_FILE: /run/keys
  ASPECTKG_SERVICE_SECRET: ${SERVICE_SECRET:?Run make up}
  ASPECTKG_CONTACT: ${ASPECTKG_CONTACT:-}
  ASPECTKG_IMAGE_MODEL: ${ASPECTKG_IMAGE_MODEL:-}
  ASPECTKG_DATABASE_URL: postgresql://aspectkg:${POSTGRES_PASSWORD:?}@postgres:5432/aspectkg
  ASPECTKG_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
  ASPECTKG_QDRANT_URL: http://qdrant:6333
  ASPECTKG_QDRANT_API_KEY: ${QDRANT_API_KEY:?}
  ASPECTKG_BLOB_URL: s3://aspectkg/graph
  AWS_ENDPOINT_URL: http://objects:8333
  AWS_ALLOW_HTTP: "true"
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: aspectkg
  AWS_SECRET_ACCESS_KEY: ${OBJECTS_PASSWORD:?}
  ASPECTKG_CRAWLER_ADDRESS: crawler:50051
  ASPECTKG_EMBEDDING_ADDRESS: embedding:50051
  ASPECTKG_RETRIEVAL_ADDRESS: retrieval:50051
  ASPECTKG_KG_ADDRESS: kg:50051
  ASPECTKG_EAL_ADDRESS: eal:50051
  ASPECTKG_ENRICHMENT_ADDRESS: enrichment:50051

x-ready: &ready
  test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/readyz')"]
  interval: 10s
  start_period: 30m

x-role: &role
  build: {context: ., target: slim}
  environment: *settings
  configs: [{source: keys, target: /run/keys}]
  healthcheck: *ready
  restart: unless-stopped
  stop_grace_period: 50s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-embedding: &embedding
  <<: *role
  command: [run, embedding, --host, 0.0.0.0, --metrics-port, "9090"]
  volumes: [models:/models]

services:
  gateway:
    <<: *role
    command: [run, gateway, --host, 0.0.0.0, --port, "8000", --grpc-port, "50051"]
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:50051:50051"]
    healthcheck:
      <<: *ready
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
  crawler:
    <<: *role
    command: [run, crawler, --host, 0.0.0.0, --metrics-port, "9090"]
  retrieval:
    <<: *role
    command: [run, retrieval, --host, 0.0.0.0, --metrics-port, "9090"]
  kg:
    <<: *role
    command: [run, kg, --host, 0.0.0.0, --metrics-port, "9090"]
  eal:
    <<: *role
    command: [run, eal, --host, 0.0.0.0, --metrics-port, "9090"]
  enrichment:
    <<: *role
    command: [run, enrichment, --host, 0.0.0.0, --metrics-port, "9090"]
  harvest-worker:
    <<: *role
    command: [run, harvest-worker, --host, 0.0.0.0, --metrics-port, "9090"]
  embedding-worker:
    <<: *role
    command: [run, embedding-worker, --host, 0.0.0.0, --metrics-port, "9090"]
  embedding:
    <<: *embedding
    profiles: [cpu]
    build: {context: ., target: cpu}
  embedding-gpu:
    <<: *embedding
    profiles: [gpu]
    build: {context: ., target: cuda}
    networks:
      default: {aliases: [embedding]}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  postgres:
    image: postgres:18
    environment: {POSTGRES_USER: aspectkg, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    volumes: [postgres:/var/lib/postgresql]
    shm_size: 1gb  # Parallel queries can outgrow the default of 64 MB.
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1]
    restart: unless-stopped
  redis:
    image: redis:8
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}", --maxmemory-policy, noeviction]
    environment: {REDISCLI_AUTH: "${REDIS_PASSWORD}"}
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, redis-cli, ping]
    restart: unless-stopped
  qdrant:
    image: qdrant/qdrant:v1.21.0
    environment: {QDRANT__SERVICE__API_KEY: "${QDRANT_API_KEY}", QDRANT__TELEMETRY_DISABLED: "true"}
    volumes: [qdrant:/qdrant/storage]
    healthcheck:
      test: [CMD, bash, -c, ": > /dev/tcp/127.0.0.1/6333"]
    restart: unless-stopped
  objects:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [weed, server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -master.peers=none,
                 -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=0,
                 -s3, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0]
    environment: {AWS_ACCESS_KEY_ID: aspectkg, AWS_SECRET_ACCESS_KEY: "${OBJECTS_PASSWORD}"}
    volumes: [objects:/data]
    healthcheck:
      # It also makes the bucket.
      test: [CMD-SHELL, "echo s3.bucket.list | weed shell | grep aspectkg || { echo s3.bucket.create -name aspectkg | weed shell; false; }"]
      start_period: 2m
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./charts/aspectkg/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    configs: [{source: metrics-key, target: /etc/prometheus/key}]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    restart: unless-stopped
  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/aspectkg.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/sources.yaml:/etc/grafana/provisioning/datasources/aspectkg.yaml:ro
      - ./deploy/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/aspectkg.yaml:ro
      - ./charts/aspectkg/files/dashboard.json:/dashboards/aspectkg.json:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped

configs:
  keys:
    content: |
      admin write ${API_KEY_SHA256:?}
      metrics read ${METRICS_KEY_SHA256:?}
  metrics-key:
    content: ${METRICS_KEY:?}

volumes: {models: {}, postgres: {}, redis: {}, qdrant: {}, objects: {}, prometheus: {}, grafana: {}}
