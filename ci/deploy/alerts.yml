groups:
  - name: shohin
    rules:
      - alert: ShohinDown
        expr: up{job="shohin"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is stopped, is still loading, or refuses the key"

      - alert: ShohinLogitsNotFinite
        expr: increase(shohin_non_finite_logits_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} computes wrongly: run shohin check there"

      - alert: ShohinQueueing
        expr: llamacpp:requests_deferred > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps replies waiting: raise -np or add a replica"

      - alert: ShohinOutOfContext
        expr: increase(shohin_preemptions_total[10m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} recomputes replies for want of KV pages: raise -c"

      # SET: how many seconds your users will wait. Typical times differ a hundredfold between a GPU and a CPU.
      - alert: ShohinSlowFirstToken
        expr: histogram_quantile(0.95, rate(shohin_time_to_first_token_seconds_bucket[10m])) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is slow to begin one reply in twenty"
