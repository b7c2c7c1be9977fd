# Prometheus rules, for a scrape job named arcsum.
groups:
  - name: arcsum
    rules:
      - alert: ArcsumDown
        expr: up{job="arcsum"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so runners are filling their spools."
      - alert: ArcsumJournalDamaged
        expr: arcsum_builds_out_of_service > 0
        labels: {severity: critical}
        annotations:
          summary: A build is out of service. `arcsum verify` names it.
      - alert: ArcsumUploadsFailing
        expr: rate(arcsum_uploads_total{outcome="failed"}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Uploads are getting 503 or 507. Check the disk, the database and --max-memory.
      - alert: ArcsumUploadsRefused
        expr: |
          sum(rate(arcsum_uploads_total{outcome="refused"}[30m])) / sum(rate(arcsum_uploads_total[30m])) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of uploads are refused. `arcsum status BUILD` gives hosts and causes.
      - alert: ArcsumUploadsSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (
            rate(arcsum_http_request_duration_seconds_bucket{route=~".*/uploads"}[10m]))) > 4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One upload in twenty takes more than four seconds.
