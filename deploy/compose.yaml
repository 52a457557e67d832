# Blastwall on one host. docs/how-to/deploy.md says how to start it.
name: blastwall

x-blastwall: &blastwall
  image: blastwall:local
  pull_policy: never # It is built here, and a registry's image of this name is somebody else's.
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes:
    - ${BLASTWALL_PROJECT:-./project}:/project:ro
    - models:/cache
  env_file:
    - path: ${BLASTWALL_PROJECT:-./project}/.env # The keys of your model and connectors, and BLASTWALL_ENV.
      required: false
  environment:
    BLASTWALL_DATABASE_URL: postgresql://blastwall:${DATABASE_PASSWORD:?set it in deploy/.env}@postgres/blastwall
    BLASTWALL_TEMPORAL_ADDRESS: temporal:7233
    BLASTWALL_SECRET_KEY: ${BLASTWALL_SECRET_KEY:?set it in deploy/.env}
    BLASTWALL_METRICS_HOST: 0.0.0.0 # Within Compose's network: the port is not published.
    BLASTWALL_METRICS_PORT: "9464"
    QDRANT_API_KEY: ${QDRANT_API_KEY:?set it in deploy/.env}

x-long-running: &long-running
  <<: *blastwall
  restart: unless-stopped
  stop_grace_period: 90s # Over twice the longest `timeout` of a write, or a stop can cut one off.
  depends_on:
    migrate: { condition: service_completed_successfully }
    temporal-namespace: { condition: service_completed_successfully }
    qdrant: { condition: service_started }
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
    interval: 15s
    timeout: 10s
    start_period: 60s

x-postgres-health: &postgres-health
  test: [CMD, pg_isready, --host, 127.0.0.1] # Over TCP: while it sets itself up, it has only a socket.
  interval: 3s
  retries: 40

services:
  migrate:
    <<: *blastwall
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *long-running
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:8400:8400"] # Put a proxy with TLS in front.

  worker:
    <<: *long-running
    command: [worker]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      DATABASE_PASSWORD: ${DATABASE_PASSWORD:?set it in deploy/.env}
    volumes:
      - ledger:/var/lib/postgresql
      - ./compose/ledger.sql:/docker-entrypoint-initdb.d/ledger.sql:ro
    healthcheck: *postgres-health

  # A server of its own, so that Temporal's load and its superuser stay away from the ledger.
  temporal-postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${TEMPORAL_PASSWORD:?set it in deploy/.env}
    volumes:
      - temporal:/var/lib/postgresql/data
      - ./compose/temporal.sql:/docker-entrypoint-initdb.d/temporal.sql:ro
    healthcheck: *postgres-health

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, /temporal-schema.sh]
    environment:
      SQL_PASSWORD: ${TEMPORAL_PASSWORD:?set it in deploy/.env}
    volumes: ["./compose/temporal-schema.sh:/temporal-schema.sh:ro"]
    depends_on:
      temporal-postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: temporal-postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_PASSWORD:?set it in deploy/.env}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/tuning.yaml
    volumes: ["./compose/temporal-tuning.yaml:/etc/temporal/tuning.yaml:ro"]
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 3s
      retries: 60

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, /temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes: ["./compose/temporal-namespace.sh:/temporal-namespace.sh:ro"]
    depends_on:
      temporal: { condition: service_healthy }

  qdrant:
    image: qdrant/qdrant:v1.20.2
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?set it in deploy/.env}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes: ["index:/qdrant/storage"]

volumes:
  ledger: # The only one that needs a backup.
  temporal:
  index:
  models:
