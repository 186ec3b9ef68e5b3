# Sample alerts for Prometheus. They expect a scrape job named phishweir.
groups:
  - name: phishweir
    rules:
      - alert: PhishweirDown
        expr: up{job="phishweir"} == 0 or phishweir_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Mail is not being filtered on {{ $labels.instance }}. Run `phishweir doctor`.

      - alert: PhishweirRestarting
        expr: changes(process_start_time_seconds{job="phishweir"}[30m]) > 3
        labels: {severity: critical}
        annotations:
          summary: The daemon keeps restarting. See `journalctl -u phishweir`.

      - alert: PhishweirMailUnchecked
        expr: >
          sum without (verdict) (rate(phishweir_verdicts_total{purpose="delivery", verdict="unchecked"}[10m]))
          / sum without (verdict) (rate(phishweir_verdicts_total{purpose="delivery"}[10m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of mail gets no verdict. `phishweir log --verdict unchecked` gives the cause.

      - alert: PhishweirSeesNoMail
        expr: sum without (verdict) (increase(phishweir_verdicts_total{purpose="delivery"}[1d])) == 0
        for: 3d
        labels: {severity: warning}
        annotations:
          summary: No mail has been judged for days. Does the mail server still use the milter?

      - alert: PhishweirFlagsMuchMail
        expr: >
          sum without (verdict) (increase(phishweir_verdicts_total{purpose="delivery", verdict=~"phishing|suspicious"}[1h]))
          > 20 + 0.2 * sum without (verdict) (increase(phishweir_verdicts_total{purpose="delivery"}[1h]))
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of mail is flagged. It is a campaign, or a wrong list entry or model.

      - alert: PhishweirSlow
        expr: histogram_quantile(0.99, rate(phishweir_stage_seconds_bucket{stage="queue"}[10m])) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Mail waits for the filter. It needs more processors.

      - alert: PhishweirDegraded
        expr: phishweir_degraded == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Mail is judged, but {{ $labels.part }} is amiss. Run `phishweir doctor`.

      - alert: PhishweirCannotHoldMail
        expr: increase(phishweir_fallbacks_total{cause="not_held"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Mail that should have been held was delivered tagged. Is the quarantine or the disk full?

      - alert: PhishweirQuarantineFilling
        expr: phishweir_quarantine_bytes / phishweir_quarantine_max_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The quarantine is nearly full. Review it, or raise quarantine.max_megabytes.

      - alert: PhishweirFailing
        expr: increase(phishweir_failures_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: There was a failure of the {{ $labels.of }}. See `journalctl -u phishweir`.
