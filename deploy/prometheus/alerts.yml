# callmem's alerts. `promtool test rules alerts.test.yml` fires each one. Ratios wait for enough traffic to mean something.
groups:
  - name: callmem
    rules:
      - alert: CallmemWindowFilling
        expr: |
          1 - sum by (tenant, agent) (rate(callmem_turn_fill_ratio_bucket{le="0.8"}[10m]))
            / sum by (tenant, agent) (rate(callmem_turn_fill_ratio_count[10m])) > 0.05
          and sum by (tenant, agent) (increase(callmem_turn_fill_ratio_count[10m])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5 % of prompts fill more than 80 % of the window. Raise window_tokens, or shorten the instructions.

      - alert: CallmemCompactingOften
        expr: |
          sum by (tenant, agent) (rate(callmem_calls_total{compacted="true"}[1h]))
            / sum by (tenant, agent) (rate(callmem_calls_total[1h])) > 0.2
          and sum by (tenant, agent) (increase(callmem_calls_total[1h])) >= 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 20 % of calls are compacted. The window is small for these calls, or they have grown longer.

      # The threshold is in the currency of the models' prices: set your own.
      - alert: CallmemCostPerCallHigh
        expr: |
          sum by (tenant, agent) (rate(callmem_call_cost_sum[1h]))
            / sum by (tenant, agent) (rate(callmem_call_cost_count[1h])) > 0.25
          and sum by (tenant, agent) (increase(callmem_call_cost_count[1h])) >= 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A call costs over 0.25 on average. Look at the cache hit rate and at the calls' durations.

      - alert: CallmemTurnsFailing
        expr: |
          sum by (tenant) (rate(callmem_turns_total{result=~"failed|shed"}[5m]))
            / sum by (tenant) (rate(callmem_turns_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1 % of turns fail, or are shed under load. The log names each call that failed, and the cause.

      - alert: CallmemModelCallsFailing
        expr: |
          sum by (tenant, gen_ai_request_model) (rate(gen_ai_client_operation_duration_seconds_count{purpose!="",error_type!=""}[5m]))
            / sum by (tenant, gen_ai_request_model) (rate(gen_ai_client_operation_duration_seconds_count{purpose!=""}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5 % of tries at a model fail.

      - alert: CallmemContextErrors
        expr: |
          sum by (tenant, agent) (rate(callmem_context_errors_total[15m]))
            / sum by (tenant, agent) (rate(callmem_turns_total[15m])) > 0.02
          and sum by (tenant, agent) (increase(callmem_turns_total[15m])) >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 2 % of turns overflow, are cut, or ask again for a known fact. Open a live call in the console.

      - alert: CallmemTurnsNotDurable
        expr: |
          sum by (instance) (rate(callmem_turns_total{result="not_durable"}[5m]))
            / sum by (instance) (rate(callmem_turns_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5 % of turns are answered before the store has them. It is slow, or down.

      - alert: CallmemBreakerOpen
        expr: max by (provider) (callmem_breaker_state) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A provider's circuit breaker has not closed for two minutes.

      - alert: CallmemSweepStalled
        expr: time() - max by (instance) (callmem_sweep_last_success_timestamp_seconds) > 900
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No retention sweep has finished for 15 minutes, so expired personal data may still be stored.
