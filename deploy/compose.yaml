# Two daemons on one PostgreSQL. Put your load balancer in front of ports 7421 and 7422.
#
#   cd deploy
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose run --rm first token --scope admin
#   docker compose up -d
x-daemon: &daemon
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    ARCSUM_JOURNAL: postgres://arcsum:${POSTGRES_PASSWORD:?choose a password}@database/arcsum
    ARCSUM_TOKENS: /etc/arcsum/tokens.toml
  depends_on:
    database:
      condition: service_healthy
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 45s

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: arcsum
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: ["journals:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, arcsum]
      interval: 2s
      retries: 30
    restart: unless-stopped
  first:
    <<: *daemon
    ports: ["127.0.0.1:7421:7420"]
    volumes: ["tokens:/etc/arcsum", "first-state:/var/lib/arcsum"]
  second:
    <<: *daemon
    ports: ["127.0.0.1:7422:7420"]
    volumes: ["tokens:/etc/arcsum", "second-state:/var/lib/arcsum"]

volumes:
  journals:
  tokens:
  first-state:
  second-state:
