# Alert rules for the metrics of expset.lua.
groups:
  - name: expset
    rules:
      - alert: ExpsetNotLoaded
        expr: redis_script_values{key="expset_loaded"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} runs without the module, and evicts nothing."

      - alert: ExpsetAllkeysPolicy
        expr: redis_script_values{key="expset_allkeys_policy"} == 1
        labels: { severity: critical }
        annotations:
          summary: "At maxmemory, {{ $labels.instance }} may delete any set, with its locks and limits."

      - alert: ExpsetEvictionLags
        expr: redis_script_values{key="expset_lag_ms"} > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Eviction on {{ $labels.instance }} stays more than a second behind."

      - alert: ExpsetScanIsSlow
        expr: redis_script_values{key="expset_scanning"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is still looking for its sets, and evicts only from those it has found."

      - alert: ExpsetEventsLost
        expr: increase(redis_script_values{key="expset_events_lost"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} could not write some events or feed entries. Its log names a key."

      - alert: ExpsetLinkErrors
        expr: increase(redis_script_values{key="expset_link_errors"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} could not remove some members from a linked key. Its log names a key."

      # A reshard or a failover causes these too, but not for long.
      - alert: ExpsetEvictionErrors
        expr: increase(redis_script_values{key="expset_eviction_errors"}[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The timer on {{ $labels.instance }} keeps waiting for a set, or for its stream, feed or linked key."

      - alert: ExpsetHeadersRepaired
        expr: increase(redis_script_values{key="expset_headers_repaired"}[10m]) > 0
        labels: { severity: info }
        annotations:
          summary: "An old clean-up job still removes ranges from expiring sets on {{ $labels.instance }}."

      - alert: ExpsetHeadersLost
        expr: increase(redis_script_values{key="expset_headers_lost"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "A set on {{ $labels.instance }} lost its header and stopped expiring. Its log names the key."

      - alert: ExpsetRepairsSkipped
        expr: increase(redis_script_values{key="expset_repairs_skipped"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} could not repair a set after a native command. Its log names the key."

      # Where one job scrapes servers that are meant to differ, give each group a `deployment` label.
      # The digests agree once the old primary has gone, but its promoted replica remembers.
      - alert: ExpsetRulesDiffer
        expr: >-
          max by (job, deployment) (redis_script_values{key="expset_rules_digest"})
          != min by (job, deployment) (redis_script_values{key="expset_rules_digest"})
          or max by (job, deployment) (redis_script_values{key="expset_rules_differ"}) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The nodes of {{ $labels.job }} do not all have the same expset.rules."
