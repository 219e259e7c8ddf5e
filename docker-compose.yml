# Production's shape with play money: two replicas on PostgreSQL, behind http://127.0.0.1:8080.
# See docs/operations.md. The passwords here are public, so publish no other port.
name: rentonce

x-rentonce: &rentonce
  build: .
  restart: unless-stopped
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://localhost:8080/healthz"]
    interval: 2s
    retries: 30

x-api: &api
  <<: *rentonce
  command: [serve, --listen, "0.0.0.0:8080"]
  environment:
    DATABASE_URL: postgres://rentonce:rentonce@postgres:5432/rentonce
    RENTONCE_GATEWAY_URL: http://gateway:8080
    RENTONCE_GATEWAY_KEY: sk_test_compose
    RENTONCE_WEBHOOK_SECRET: whsec_compose
    RENTONCE_SMS_URL: http://gateway:8080/fake/sms
    RENTONCE_METRICS_LISTEN: 0.0.0.0:9090
  depends_on:
    postgres: { condition: service_healthy }
    gateway: { condition: service_healthy }
  # Longer than the 45 seconds that a replica gives its running requests.
  stop_grace_period: 50s

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: rentonce
      POSTGRES_PASSWORD: rentonce
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, because the image's first, temporary server listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rentonce]
      interval: 2s
      retries: 30

  gateway:
    <<: *rentonce
    command: [gateway, --listen, "0.0.0.0:8080"]
    environment:
      RENTONCE_GATEWAY_KEY: sk_test_compose
      RENTONCE_WEBHOOK_SECRET: whsec_compose
      RENTONCE_PUBLIC_URL: http://127.0.0.1:8080
      RENTONCE_WEBHOOK_URL: http://proxy:8080/webhooks/gateway
    volumes: [gateway:/data]

  api-1: *api
  api-2: *api

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    configs:
      - { source: proxy, target: /etc/caddy/Caddyfile }
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      api-1: { condition: service_healthy }
      api-2: { condition: service_healthy }

configs:
  proxy:
    content: |
      {
        admin off
        persist_config off
      }
      :8080 {
        bind 0.0.0.0
        @hosted_pages path /fake/checkout/* /fake/3d-secure/*
        reverse_proxy @hosted_pages gateway:8080 {
          transport http {
            keepalive off
          }
        }
        reverse_proxy api-1:8080 api-2:8080 {
          lb_policy round_robin
          lb_try_duration 5s
          transport http {
            # A replica closes a connection that has been idle for 75 seconds.
            keepalive 60s
          }
        }
      }

volumes:
  postgres:
  gateway:
