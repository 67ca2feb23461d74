evaluation_interval: 1m
rule_files: [../../charts/aspectkg/files/alerts.yaml]
tests:
  - name: a busy, healthy cluster raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="aspectkg", role="kg", instance="a"}', values: 1+0x40}
      - {series: 'up{job="aspectkg", role="kg", instance="b"}', values: 0+0x40}
      - {series: 'aspectkg_ready{role="kg", instance="a"}', values: 1+0x40}
      - {series: 'aspectkg_requests_total{role="gateway", code="ok"}', values: 0+100x40}
      - {series: 'aspectkg_requests_total{role="gateway", code="not_found"}', values: 0+100x40}
      - {series: 'aspectkg_requests_total{role="gateway", code="outage"}', values: 0+1x40}
      - {series: 'aspectkg_queue_tasks{queue="harvest", state="due"}', values: 9+0x40}
      - {series: 'aspectkg_queue_tasks{queue="harvest", state="running"}', values: 2+0x40}
      - {series: 'aspectkg_tasks_total{outcome="done"}', values: 0+50x40}
      - {series: 'aspectkg_fetches_total{host_kind="media", outcome="ok"}', values: 0+50x40}
      - {series: 'aspectkg_fetches_total{host_kind="media", outcome="failed"}', values: 0+5x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 35m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="aspectkg", role="kg"}', values: 1+0x40}
      - {series: 'aspectkg_ready{role="kg"}', values: 0+0x40}
      - {series: 'up{job="aspectkg", role="eal"}', values: 1 1 stale}
      - {series: 'aspectkg_requests_total{role="gateway", code="ok"}', values: 0+100x40}
      - {series: 'aspectkg_requests_total{role="gateway", code="outage"}', values: 0+20x40}
      - {series: 'aspectkg_requests_total{role="gateway", code="overloaded"}', values: 0+20x40}
      - {series: 'aspectkg_queue_tasks{queue="harvest", state="due"}', values: 9+0x40}
      - {series: 'aspectkg_queue_tasks{queue="harvest", state="running"}', values: 0+0x40}
      - {series: 'aspectkg_tasks_total{outcome="retried"}', values: 0+1x40}
      - {series: 'aspectkg_fetches_total{host_kind="media", outcome="throttled"}', values: 0+5x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="AspectKGRoleDown"}', value: 2}
          - {labels: '{alertname="AspectKGErrors"}', value: 1}
          - {labels: '{alertname="AspectKGOverloaded"}', value: 1}
          - {labels: '{alertname="AspectKGQueueStuck"}', value: 1}
          - {labels: '{alertname="AspectKGTasksFailing"}', value: 1}
          - {labels: '{alertname="AspectKGCrawlFailing"}', value: 1}
