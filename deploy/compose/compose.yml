# callmem, Postgres, Prometheus and Grafana on one machine. docs/operations.md has the steps.
name: callmem

x-callmem: &callmem
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  environment:
    DATABASE_URL: postgres://callmem:${POSTGRES_PASSWORD:?put it in .env}@postgres/callmem
    CALLMEM_HASH_KEY: ${CALLMEM_HASH_KEY:?put it in .env}
    CALLMEM_CONFIG: /etc/callmem/callmem.toml
  configs: [{source: callmem, target: /etc/callmem/callmem.toml}]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  callmem:
    <<: *callmem
    depends_on:
      prometheus-key: {condition: service_completed_successfully}
    ports: ["127.0.0.1:7070:7070"]
    restart: unless-stopped
    stop_grace_period: 30s

  # Makes the key that Prometheus scrapes with, once.
  prometheus-key:
    <<: *callmem
    depends_on:
      postgres: {condition: service_healthy}
    entrypoint: [sh, -c, "test -s key || callmem keys create prometheus --scope operations > key"]
    healthcheck: {disable: true}
    volumes: ["prometheus-key:/var/lib/callmem"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: callmem
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, callmem]
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    depends_on: [callmem]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus-key:/run/callmem:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put it in .env}
    configs:
      - {source: grafana-datasource, target: /etc/grafana/provisioning/datasources/callmem.yml}
      - {source: grafana-dashboards, target: /etc/grafana/provisioning/dashboards/callmem.yml}
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped
    volumes: ["../grafana:/etc/grafana/dashboards:ro"]

configs:
  callmem:
    file: ../../examples/callmem.toml
  grafana-datasource:
    content: |
      apiVersion: 1
      datasources: [{name: Prometheus, type: prometheus, access: proxy, url: "http://prometheus:9090", isDefault: true}]
  grafana-dashboards:
    content: |
      apiVersion: 1
      providers: [{name: callmem, type: file, options: {path: /etc/grafana/dashboards}}]

volumes:
  postgres:
  prometheus:
  prometheus-key:
