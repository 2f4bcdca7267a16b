# Scrapes a callmem on this machine: prometheus --config.file deploy/prometheus/prometheus.yml
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # A key shows its own tenant only, so there is one job for each tenant. List every replica, not the load balancer.
  - job_name: callmem
    # authorization: {credentials_file: /run/secrets/callmem-operations-key}
    static_configs:
      - targets: ["127.0.0.1:7070"]
