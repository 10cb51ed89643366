# Two replicas on one Postgres database. docs/install.md says how to start them.
name: belay

x-replica: &replica
  build: .
  restart: unless-stopped
  # Only this machine can reach the ports. Set up TLS before publishing them further.
  command: [serve, --allow-plaintext]
  environment:
    BELAY_DATABASE_URL: postgres://belay@postgres/belay?sslmode=disable
    BELAY_SECRET_KEY: ${BELAY_SECRET_KEY:?set it in .env, to what `openssl rand -hex 32` prints}
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env}
  # With one data folder they have one admin token, and either can work on the target "local".
  volumes: [data:/data]
  depends_on:
    postgres: { condition: service_healthy }
  healthcheck:
    test: [CMD, /usr/local/bin/belay, target, list]
    interval: 10s

services:
  belay-1:
    <<: *replica
    ports: ["127.0.0.1:7420:7420"]
  belay-2:
    <<: *replica
    ports: ["127.0.0.1:7421:7420"]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: belay
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, belay]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
