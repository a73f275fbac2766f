# The parts that `ticket-agent up` runs, as separate services. Copy .env.example to .env first.
name: ticket-agent

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotates, unlike the default

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 5m
  start_interval: 2s

x-app: &app
  <<: *service
  build: .
  init: true
  env_file: .env
  environment:
    TICKET_AGENT_DATABASE_URL: postgresql://ticket_agent:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/ticket_agent
    TICKET_AGENT_REDIS_URL: redis://:${VALKEY_PASSWORD:?set it in .env}@valkey:6379/0
    TICKET_AGENT_CHROMA_URL: http://chroma:8000
    TICKET_AGENT_PUBLIC_URL: ${TICKET_AGENT_PUBLIC_URL:-http://127.0.0.1:${WEB_PORT:-8000}}
  volumes:
    - home:/data
  stop_grace_period: 15s
  depends_on:
    migrate: { condition: service_completed_successfully }
    valkey: { condition: service_healthy }
    chroma: { condition: service_healthy }

services:
  postgres:
    <<: *service
    image: postgres:18
    # Failed statements and the details of errors quote customers' text, so they stay out of the log.
    command:
      - postgres
      - --max_connections=300
      - --jit=off
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_USER: ticket_agent
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql # not .../data, which only images before 18 use
    healthcheck:
      <<: *health
      # Over TCP, because the temporary server of the first start already answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ticket_agent]

  valkey:
    <<: *service
    image: valkey/valkey:9
    # Nothing is saved: the work itself is in Postgres.
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?set it in .env}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]

  chroma:
    <<: *service
    image: chromadb/chroma:1.5.9
    volumes:
      - chroma:/data
    healthcheck:
      <<: *health
      # The image has no curl, wget or Python.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/8000 && printf 'GET /api/v2/heartbeat HTTP/1.0\r\n\r\n' >&3 && grep -q ' 200 ' <&3

  migrate:
    <<: *app
    command: [ticket-agent, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *app
    command: [ticket-agent, web, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${WEB_BIND:-127.0.0.1}:${WEB_PORT:-8000}:8000
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *app
    command: [ticket-agent, worker]
    deploy:
      replicas: 2
    healthcheck:
      <<: *health
      test: [CMD, ticket-agent, worker, --check]

volumes:
  postgres:
  chroma:
  home:
