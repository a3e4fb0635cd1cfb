# Two replicas on one PostgreSQL, behind Caddy.
# Put SANDGATE_KEY, SANDGATE_STORE_KEY and POSTGRES_PASSWORD in a .env beside this file.
name: sandgate

x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SANDGATE_KEY: ${SANDGATE_KEY:?set it to a long random key}
    SANDGATE_STORE_KEY: ${SANDGATE_STORE_KEY:?set it to another long random key, and keep a copy}
    SANDGATE_STORE: postgres://sandgate:${POSTGRES_PASSWORD:?set it to random letters and digits}@postgres:5432/sandgate
  # The image's own volume holds each replica's compile cache.
  volumes:
    - ./sandgate.toml:/etc/sandgate/sandgate.toml:ro
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # tasks.drain, and 10 s more.
  stop_grace_period: 20s
  restart: unless-stopped

services:
  gateway-1: *replica
  gateway-2: *replica

  proxy:
    image: caddy:2
    environment:
      PORT: "8080"
      REPLICAS: gateway-1:8080 gateway-2:8080
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
    # It speaks plain HTTP, so it is offered to this machine only.
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      gateway-1:
        condition: service_healthy
      gateway-2:
        condition: service_healthy
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: sandgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets the database up listens only on a socket file.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sandgate]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  store:
