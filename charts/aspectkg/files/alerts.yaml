groups:
  - name: aspectkg
    rules:
      - alert: AspectKGRoleDown
        # A role whose last pod is gone has no series left, so the roles are those seen today.
        expr: >
          count by (role) (last_over_time(up{job="aspectkg"}[1d]))
          unless sum by (role) (aspectkg_ready) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.role }} process is ready."
          runbook: docs/operations.md#aspectkgroledown
      - alert: AspectKGErrors
        expr: >
          sum(rate(aspectkg_requests_total{role="gateway", code=~"internal|model|unavailable|damaged_vectors|outage|deadline"}[5m]))
          / sum(rate(aspectkg_requests_total{role="gateway"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests fail in the server.
          runbook: docs/operations.md#aspectkgerrors
      - alert: AspectKGOverloaded
        expr: >
          sum(rate(aspectkg_requests_total{role="gateway", code="overloaded"}[5m]))
          / sum(rate(aspectkg_requests_total{role="gateway"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests are refused for load.
          runbook: docs/operations.md#aspectkgoverloaded
      - alert: AspectKGQueueStuck
        expr: >
          max by (queue) (aspectkg_queue_tasks{state="due"}) > 0
          and max by (queue) (aspectkg_queue_tasks{state="running"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Tasks of {{ $labels.queue }} are due, and none is running."
          runbook: docs/operations.md#aspectkgqueuestuck
      - alert: AspectKGTasksFailing
        expr: sum(increase(aspectkg_tasks_total{outcome=~"retried|lost|failed"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Tasks keep failing.
          runbook: docs/operations.md#aspectkgtasksfailing
      - alert: AspectKGCrawlFailing
        expr: >
          sum by (host_kind) (rate(aspectkg_fetches_total{outcome!="ok"}[15m]))
          / sum by (host_kind) (rate(aspectkg_fetches_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most fetches from {{ $labels.host_kind }} fail."
          runbook: docs/operations.md#aspectkgcrawlfailing
