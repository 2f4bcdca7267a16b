global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: callmem
    authorization: {credentials_file: /run/callmem/key}
    static_configs:
      - targets: ["callmem:7070"]
