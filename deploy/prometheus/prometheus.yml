global:
  scrape_interval: 15s
  scrape_timeout: 15s # A scrape waits for each service that has gone silent.
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules take a job for one namespace, and know it by a name that begins with freshet. List every instance.
  - job_name: freshet
    authorization: {credentials_file: /run/freshet/api-key}
    static_configs:
      - targets: ["freshet:8080"]
