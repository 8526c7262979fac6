# Each case lists all the alerts that fire, so the healthy series beside them show what does not.
rule_files: [alerts.yml]
evaluation_interval: 1m
group_eval_order: [freshet-records, freshet-alerts]

tests:
  - name: instances and services
    interval: 1m
    input_series:
      - {series: 'up{job="freshet", instance="gone"}', values: 0+0x30}
      - {series: 'up{job="freshet", instance="restarted"}', values: 1+0x18 0 1+0x10}
      - {series: 'up{job="other", instance="foreign"}', values: 0+0x30}
      - {series: 'freshet_ready{instance="stuck"}', values: 0+0x30}
      - {series: 'freshet_ready{instance="restoring"}', values: 1+0x15 0+0x15}
      - {series: 'freshet_service_up{instance="a", service="redis"}', values: 0+0x30}
      - {series: 'freshet_service_up{instance="a", service="kafka"}', values: 1+0x30}
    promql_expr_test:
      - expr: &firing count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FreshetDown", instance="gone"}', value: 1}
          - {labels: '{alertname="FreshetUnready", instance="stuck"}', value: 1}
          - {labels: '{alertname="FreshetServiceDown", instance="a", service="redis"}', value: 1}

  - name: backlog and held processors
    interval: 1m
    input_series:
      - {series: 'freshet_processor_lag{group="growing", stage="live"}', values: 0+500x30}
      - {series: 'freshet_processor_lag{group="draining", stage="live"}', values: 90000-500x30}
      - {series: 'freshet_processor_lag{group="small", stage="live"}', values: 0+5x30}
      - {series: 'freshet_processor_lag{group="rebuilt", stage="building"}', values: 0+500x30}
      - {series: 'freshet_processor_state{group="stuck", stage="live", state="held"}', values: 0+0x10 1+0x20}
      - {series: 'freshet_processor_state{group="fine", stage="live", state="held"}', values: 0+0x19 1 0+0x10}
      - {series: 'freshet_processor_state{group="fine", stage="live", state="running"}', values: 1+0x19 0 1+0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FreshetBacklogGrowing", group="growing"}', value: 1}
          - {labels: '{alertname="FreshetProcessorHeld", group="stuck", stage="live"}', value: 1}

  - name: success of processors, and dead letters
    interval: 1m
    input_series:
      - {series: 'freshet_processor_handled_total{group="retrying", stage="live"}', values: 0+10000x30}
      - {series: 'freshet_processor_retries_total{group="retrying", stage="live"}', values: 0+12x30}
      - {series: 'freshet_processor_dead_letters_total{group="retrying", stage="live"}', values: 7+0x30}
      - {series: 'freshet_processor_handled_total{group="refusing", stage="live"}', values: 0+10000x30}
      - {series: 'freshet_processor_retries_total{group="refusing", stage="live"}', values: 0+0x30}
      - {series: 'freshet_processor_dead_letters_total{group="refusing", stage="live"}', values: 0+12x30}
      - {series: 'freshet_processor_handled_total{group="fine", stage="live"}', values: 0+10000x30}
      - {series: 'freshet_processor_retries_total{group="fine", stage="live"}', values: 0+8x30}
      - {series: 'freshet_processor_dead_letters_total{group="fine", stage="live"}', values: 0+0x30}
      - {series: 'freshet_processor_handled_total{group="idle", stage="live"}', values: 5+0x30}
      - {series: 'freshet_processor_retries_total{group="idle", stage="live"}', values: 0+0x30}
      - {series: 'freshet_processor_dead_letters_total{group="idle", stage="live"}', values: 0+0x30}
      - {series: 'freshet_processor_dead_letters_total{group="rebuilt", stage="building"}', values: 0+12x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FreshetProcessorSuccessLow", group="retrying"}', value: 1}
          - {labels: '{alertname="FreshetProcessorSuccessLow", group="refusing"}', value: 1}
          - {labels: '{alertname="FreshetDeadLetters", group="refusing"}', value: 1}

  - name: success of requests
    interval: 1m
    input_series:
      - {series: 'freshet_http_requests_total{access="read", code="2xx"}', values: 0+9000x50}
      - {series: 'freshet_http_requests_total{access="read", code="4xx"}', values: 0+1000x50}
      - {series: 'freshet_http_requests_total{access="read", code="5xx"}', values: 0+8x20 172+12x29}
      - {series: 'freshet_http_requests_total{access="public", code="5xx"}', values: 0+100x50}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 40m, exp_samples: [{labels: '{alertname="FreshetRequestSuccessLow"}', value: 1}]}

  - name: latency
    interval: 1m
    input_series:
      - {series: 'freshet_http_request_seconds_bucket{route="/slow", access="read", le="0.5"}', values: &slow 0+985x30}
      - {series: 'freshet_http_request_seconds_bucket{route="/slow", access="read", le="1"}', values: &all 0+1000x30}
      - {series: 'freshet_http_request_seconds_bucket{route="/slow", access="read", le="+Inf"}', values: *all}
      - {series: 'freshet_http_request_seconds_bucket{route="/quick", access="read", le="0.5"}', values: &quick 0+995x30}
      - {series: 'freshet_http_request_seconds_bucket{route="/quick", access="read", le="1"}', values: *all}
      - {series: 'freshet_http_request_seconds_bucket{route="/quick", access="read", le="+Inf"}', values: *all}
      - {series: 'freshet_http_request_seconds_bucket{route="/admin/sync", access="service", le="0.5"}', values: *slow}
      - {series: 'freshet_http_request_seconds_bucket{route="/admin/sync", access="service", le="1"}', values: *all}
      - {series: 'freshet_http_request_seconds_bucket{route="/admin/sync", access="service", le="+Inf"}', values: *all}
      - {series: 'freshet_processor_latency_seconds_bucket{group="slow", le="0.5"}', values: *slow}
      - {series: 'freshet_processor_latency_seconds_bucket{group="slow", le="1"}', values: *all}
      - {series: 'freshet_processor_latency_seconds_bucket{group="slow", le="+Inf"}', values: *all}
      - {series: 'freshet_processor_latency_seconds_bucket{group="quick", le="0.5"}', values: *quick}
      - {series: 'freshet_processor_latency_seconds_bucket{group="quick", le="1"}', values: *all}
      - {series: 'freshet_processor_latency_seconds_bucket{group="quick", le="+Inf"}', values: *all}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FreshetReadsSlow", route="/slow"}', value: 1}
          - {labels: '{alertname="FreshetProcessorSlow", group="slow"}', value: 1}

  - name: audit
    interval: 1m
    input_series:
      - {series: 'freshet_audit_difference{stream="entries", group="fanout", window="2030-01-31T09:00:00Z"}', values: _x10 3+0x10}
    alert_rule_test:
      - {alertname: FreshetAuditDifference, eval_time: 5m, exp_alerts: []}
      - alertname: FreshetAuditDifference
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, stream: entries, group: fanout, window: "2030-01-31T09:00:00Z"}
            exp_annotations: {summary: "fanout did not consume what entries got at 2030-01-31T09:00:00Z. Run freshet rebuild --all."}
