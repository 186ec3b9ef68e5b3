# For `promtool test rules`. The instance "well" raises no alert, and each of the others one.
rule_files: [../conf/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="phishweir", instance="well"}', values: 1x60}
      - {series: 'phishweir_ready{instance="well"}', values: 1x60}
      - {series: 'process_start_time_seconds{job="phishweir", instance="well"}', values: 5x40 9x20}
      - {series: 'phishweir_verdicts_total{instance="well", purpose="delivery", verdict="clean"}', values: 0+200x60}
      - {series: 'phishweir_verdicts_total{instance="well", purpose="delivery", verdict="phishing"}', values: 0+5x60}
      - {series: 'phishweir_verdicts_total{instance="well", purpose="delivery", verdict="unchecked"}', values: 0+1x60}
      - {series: 'phishweir_stage_seconds_bucket{instance="well", stage="queue", le="0.1"}', values: 0+9x60}
      - {series: 'phishweir_stage_seconds_bucket{instance="well", stage="queue", le="+Inf"}', values: 0+9x60}
      - {series: 'phishweir_degraded{instance="well", part="dns"}', values: 0x54 1x5}
      - {series: 'phishweir_fallbacks_total{instance="well", cause="not_held"}', values: 3x60}
      - {series: 'phishweir_failures_total{instance="well", of="relay"}', values: 3x60}
      - {series: 'phishweir_quarantine_bytes{instance="well"}', values: 50x60}
      - {series: 'phishweir_quarantine_max_bytes{instance="well"}', values: 100x60}

      - {series: 'up{job="phishweir", instance="down"}', values: 0x60}
      - {series: 'phishweir_ready{instance="stuck"}', values: 0x60}
      - {series: 'process_start_time_seconds{job="phishweir", instance="crashing"}', values: 0+60x60}
      - {series: 'phishweir_verdicts_total{instance="late", purpose="delivery", verdict="clean"}', values: 0+10x60}
      - {series: 'phishweir_verdicts_total{instance="late", purpose="delivery", verdict="unchecked"}', values: 0+1x60}
      - {series: 'phishweir_verdicts_total{instance="flooded", purpose="delivery", verdict="phishing"}', values: 0+1x60}
      - {series: 'phishweir_stage_seconds_bucket{instance="busy", stage="queue", le="2.5"}', values: 0+5x60}
      - {series: 'phishweir_stage_seconds_bucket{instance="busy", stage="queue", le="5.0"}', values: 0+9x60}
      - {series: 'phishweir_stage_seconds_bucket{instance="busy", stage="queue", le="+Inf"}', values: 0+9x60}
      - {series: 'phishweir_degraded{instance="blind", part="dns"}', values: 1x60}
      - {series: 'phishweir_fallbacks_total{instance="leaking", cause="not_held"}', values: 0+1x60}
      - {series: 'phishweir_failures_total{instance="mute", of="relay"}', values: 0+1x60}
      - {series: 'phishweir_quarantine_bytes{instance="full"}', values: 95x60}
      - {series: 'phishweir_quarantine_max_bytes{instance="full"}', values: 100x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="PhishweirDown", instance="down"}', value: 1}
          - {labels: '{alertname="PhishweirDown", instance="stuck"}', value: 1}
          - {labels: '{alertname="PhishweirRestarting", instance="crashing"}', value: 1}
          - {labels: '{alertname="PhishweirMailUnchecked", instance="late"}', value: 1}
          - {labels: '{alertname="PhishweirFlagsMuchMail", instance="flooded"}', value: 1}
          - {labels: '{alertname="PhishweirSlow", instance="busy"}', value: 1}
          - {labels: '{alertname="PhishweirDegraded", instance="blind"}', value: 1}
          - {labels: '{alertname="PhishweirCannotHoldMail", instance="leaking"}', value: 1}
          - {labels: '{alertname="PhishweirFailing", instance="mute"}', value: 1}
          - {labels: '{alertname="PhishweirQuarantineFilling", instance="full"}', value: 1}

  - interval: 5m
    input_series:
      - {series: 'phishweir_verdicts_total{instance="well", purpose="delivery", verdict="clean"}', values: 0+1x900}
      - {series: 'phishweir_verdicts_total{instance="bypassed", purpose="delivery", verdict="clean"}', values: 7x900}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 75h
        exp_samples:
          - {labels: '{alertname="PhishweirSeesNoMail", instance="bypassed"}', value: 1}
