# Prometheus for a fleet of roicast daemons. Beside this file and prometheus-alerts.yml, put:
#
#   roicast-token        the token that each board has as its http.token_file
#   roicast-targets.yml  the boards, as in:  - targets: [10.0.0.11:7480, 10.0.0.12:7480]
#
# To name a board rather than give its address, list that name in its http.hosts.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - prometheus-alerts.yml

scrape_configs:
  - job_name: roicast
    authorization:
      credentials_file: roicast-token
    file_sd_configs:
      - files: [roicast-targets.yml]
