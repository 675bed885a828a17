global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: shohin
    # SET: a file in this folder with one of the server's API keys. Remove this if the server has no keys.
    authorization:
      credentials_file: shohin.key
    static_configs:
      # SET: the address of each replica. Scraping through the proxy would mix up their counters.
      - targets: ["127.0.0.1:8081", "127.0.0.1:8082"]
