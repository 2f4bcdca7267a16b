# Each alert fires for the series named "bad", just over its threshold, and not for the others.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'callmem_turn_fill_ratio_bucket{agent="bad",le="0.8"}', values: 0+94x90}
      - {series: 'callmem_turn_fill_ratio_bucket{agent="good",le="0.8"}', values: 0+96x90}
      - {series: 'callmem_turn_fill_ratio_count{agent="bad"}', values: 0+100x90}
      - {series: 'callmem_turn_fill_ratio_count{agent="good"}', values: 0+100x90}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemWindowFilling
        exp_alerts:
          - exp_labels: {agent: bad, severity: warning}
            exp_annotations:
              summary: Over 5 % of prompts fill more than 80 % of the window. Raise window_tokens, or shorten the instructions.

  - interval: 1m
    input_series:
      - {series: 'callmem_calls_total{agent="bad",compacted="true"}', values: 0+21x90}
      - {series: 'callmem_calls_total{agent="good",compacted="true"}', values: 0+19x90}
      - {series: 'callmem_calls_total{agent="bad",compacted="false"}', values: 0+79x90}
      - {series: 'callmem_calls_total{agent="good",compacted="false"}', values: 0+81x90}
      - {series: 'callmem_calls_total{agent="quiet",compacted="true"}', values: 0+0.1x90}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemCompactingOften
        exp_alerts:
          - exp_labels: {agent: bad, severity: warning}
            exp_annotations:
              summary: Over 20 % of calls are compacted. The window is small for these calls, or they have grown longer.

  - interval: 1m
    input_series:
      - {series: 'callmem_call_cost_sum{agent="bad"}', values: 0+26x90}
      - {series: 'callmem_call_cost_sum{agent="good"}', values: 0+24x90}
      - {series: 'callmem_call_cost_count{agent="bad"}', values: 0+100x90}
      - {series: 'callmem_call_cost_count{agent="good"}', values: 0+100x90}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemCostPerCallHigh
        exp_alerts:
          - exp_labels: {agent: bad, severity: warning}
            exp_annotations:
              summary: A call costs over 0.25 on average. Look at the cache hit rate and at the calls' durations.

  - interval: 1m
    input_series:
      - {series: 'callmem_turns_total{tenant="bad",result="failed"}', values: 0+11x90}
      - {series: 'callmem_turns_total{tenant="good",result="failed"}', values: 0+9x90}
      - {series: 'callmem_turns_total{tenant="bad",result="refused"}', values: 0+989x90}
      - {series: 'callmem_turns_total{tenant="good",result="refused"}', values: 0+991x90}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemTurnsFailing
        exp_alerts:
          - exp_labels: {tenant: bad, severity: critical}
            exp_annotations:
              summary: Over 1 % of turns fail, or are shed under load. The log names each call that failed, and the cause.

  - interval: 1m
    input_series:
      - {series: 'gen_ai_client_operation_duration_seconds_count{tenant="bad",purpose="answer",error_type="timeout"}', values: 0+6x90}
      - {series: 'gen_ai_client_operation_duration_seconds_count{tenant="good",purpose="answer",error_type="timeout"}', values: 0+4x90}
      - {series: 'gen_ai_client_operation_duration_seconds_count{tenant="bad",purpose="answer"}', values: 0+94x90}
      - {series: 'gen_ai_client_operation_duration_seconds_count{tenant="good",purpose="answer"}', values: 0+96x90}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemModelCallsFailing
        exp_alerts:
          - exp_labels: {tenant: bad, severity: critical}
            exp_annotations:
              summary: Over 5 % of tries at a model fail.

  - interval: 1m
    input_series:
      - {series: 'callmem_context_errors_total{agent="bad",kind="cut"}', values: 0+3x90}
      - {series: 'callmem_context_errors_total{agent="good",kind="cut"}', values: 0+1x90}
      - {series: 'callmem_turns_total{agent="bad"}', values: 0+100x90}
      - {series: 'callmem_turns_total{agent="good"}', values: 0+100x90}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemContextErrors
        exp_alerts:
          - exp_labels: {agent: bad, severity: warning}
            exp_annotations:
              summary: Over 2 % of turns overflow, are cut, or ask again for a known fact. Open a live call in the console.

  - interval: 1m
    input_series:
      - {series: 'callmem_turns_total{instance="bad",result="not_durable"}', values: 0+6x90}
      - {series: 'callmem_turns_total{instance="good",result="not_durable"}', values: 0+4x90}
      - {series: 'callmem_turns_total{instance="bad",result="durable"}', values: 0+94x90}
      - {series: 'callmem_turns_total{instance="good",result="durable"}', values: 0+96x90}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemTurnsNotDurable
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Over 5 % of turns are answered before the store has them. It is slow, or down.

  - interval: 1m
    input_series:
      - {series: 'callmem_breaker_state{provider="bad"}', values: 2+0x90}
      - {series: 'callmem_breaker_state{provider="good"}', values: 0+0x58 2+0x30}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemBreakerOpen
        exp_alerts:
          - exp_labels: {provider: bad, severity: critical}
            exp_annotations:
              summary: A provider's circuit breaker has not closed for two minutes.

  - interval: 1m
    input_series:
      - {series: 'callmem_sweep_last_success_timestamp_seconds{instance="bad"}', values: 0+60x30 1800+0x60}
      - {series: 'callmem_sweep_last_success_timestamp_seconds{instance="good"}', values: 0+60x90}
    alert_rule_test:
      - eval_time: 60m
        alertname: CallmemSweepStalled
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: No retention sweep has finished for 15 minutes, so expired personal data may still be stored.
