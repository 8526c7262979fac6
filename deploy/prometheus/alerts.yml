groups:
  - name: freshet-records
    rules:
      # Every instance reports the whole group's lag.
      - record: job_group:freshet_processor_lag:max
        expr: max by (job, group) (freshet_processor_lag{stage="live"})
      - record: job_group:freshet_processor_success:ratio_rate5m
        expr: |
          clamp_min(
            sum by (job, group) (rate(freshet_processor_handled_total{stage="live"}[5m]) - rate(freshet_processor_dead_letters_total{stage="live"}[5m]))
            / sum by (job, group) (rate(freshet_processor_handled_total{stage="live"}[5m]) + rate(freshet_processor_retries_total{stage="live"}[5m])),
          0)
      # /readyz is public, and its 503 is no failure.
      - record: job:freshet_http_success:ratio_rate5m
        expr: |
          sum by (job) (rate(freshet_http_requests_total{access!="public", route!="/metrics", code!="5xx"}[5m]))
          / sum by (job) (rate(freshet_http_requests_total{access!="public", route!="/metrics"}[5m]))

  - name: freshet-alerts
    rules:
      - alert: FreshetDown
        expr: up{job=~"freshet.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped."}
      - alert: FreshetUnready
        expr: freshet_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses reads. See freshet status."}
      - alert: FreshetServiceDown
        expr: freshet_service_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach {{ $labels.service }}."}
      - alert: FreshetBacklogGrowing
        expr: job_group:freshet_processor_lag:max > 1000 and deriv(job_group:freshet_processor_lag:max[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.group }} keeps falling behind. See freshet status."}
      - alert: FreshetProcessorHeld
        expr: max by (job, group, stage) (freshet_processor_state{state="held"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.group }} keeps failing. freshet status has the cause."}
      - alert: FreshetProcessorSuccessLow
        expr: job_group:freshet_processor_success:ratio_rate5m < 0.999
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Under 99.9% of the calls of {{ $labels.group }} succeed."}
      - alert: FreshetRequestSuccessLow
        expr: job:freshet_http_success:ratio_rate5m < 0.999
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Under 99.9% of requests succeed. The log has the causes."}
      - alert: FreshetReadsSlow
        expr: histogram_quantile(0.99, sum by (job, route, le) (rate(freshet_http_request_seconds_bucket{access="read"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The p99 of {{ $labels.route }} is over 500 ms."}
      - alert: FreshetProcessorSlow
        expr: histogram_quantile(0.99, sum by (job, group, le) (rate(freshet_processor_latency_seconds_bucket[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The p99 of {{ $labels.group }} is over 500 ms."}
      - alert: FreshetAuditDifference
        expr: max by (job, stream, group, window) (freshet_audit_difference) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.group }} did not consume what {{ $labels.stream }} got at {{ $labels.window }}. Run freshet rebuild --all."}
      - alert: FreshetDeadLetters
        expr: sum by (job, group) (increase(freshet_processor_dead_letters_total{stage="live"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.group }} has new dead letters. See freshet dlq list."}
