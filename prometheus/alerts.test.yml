# For `promtool test rules`. In each test, the node "bad" must alert and the others must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a gauge alerts only if it stays up
    interval: 1m
    input_series:
      - { series: 'redis_script_values{key="expset_loaded", instance="bad"}', values: 0x20 }
      - { series: 'redis_script_values{key="expset_loaded", instance="upgraded"}', values: 1x18 0 0 }
      - { series: 'redis_script_values{key="expset_lag_ms", instance="bad"}', values: 1500x20 }
      - { series: 'redis_script_values{key="expset_lag_ms", instance="usual"}', values: 100x20 }
      - { series: 'redis_script_values{key="expset_lag_ms", instance="burst"}', values: 0x18 9000 4000 }
      - { series: 'redis_script_values{key="expset_scanning", instance="bad"}', values: 1x20 }
      - { series: 'redis_script_values{key="expset_scanning", instance="restarted"}', values: 0x18 1 1 }
      - { series: 'redis_script_values{key="expset_allkeys_policy", instance="bad"}', values: 1x20 }
      - { series: 'redis_script_values{key="expset_allkeys_policy", instance="mended"}', values: 1x18 0 0 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="ExpsetNotLoaded", instance="bad"}', value: 1 }
          - { labels: '{alertname="ExpsetAllkeysPolicy", instance="bad"}', value: 1 }
          - { labels: '{alertname="ExpsetEvictionLags", instance="bad"}', value: 1 }
          - { labels: '{alertname="ExpsetScanIsSlow", instance="bad"}', value: 1 }

  - name: a counter alerts when it rises by one, and not for an old count or a restart
    interval: 1m
    input_series:
      - { series: 'redis_script_values{key="expset_events_lost", instance="bad"}', values: 0x17 1x22 }
      - { series: 'redis_script_values{key="expset_events_lost", instance="steady"}', values: 7x40 }
      - { series: 'redis_script_values{key="expset_events_lost", instance="restarted"}', values: 7x17 0x22 }
      - { series: 'redis_script_values{key="expset_link_errors", instance="bad"}', values: 0x17 1x22 }
      - { series: 'redis_script_values{key="expset_headers_repaired", instance="bad"}', values: 0x17 1x22 }
      - { series: 'redis_script_values{key="expset_headers_lost", instance="bad"}', values: 0x17 1x22 }
      - { series: 'redis_script_values{key="expset_repairs_skipped", instance="bad"}', values: 0x17 1x22 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="ExpsetEventsLost", instance="bad"}', value: 1 }
          - { labels: '{alertname="ExpsetLinkErrors", instance="bad"}', value: 1 }
          - { labels: '{alertname="ExpsetHeadersRepaired", instance="bad"}', value: 1 }
          - { labels: '{alertname="ExpsetHeadersLost", instance="bad"}', value: 1 }
          - { labels: '{alertname="ExpsetRepairsSkipped", instance="bad"}', value: 1 }
      - { expr: *firing, eval_time: 40m, exp_samples: [] }

  - name: eviction errors alert only if they outlast a reshard
    interval: 1m
    input_series:
      - { series: 'redis_script_values{key="expset_eviction_errors", instance="bad"}', values: 0+9x20 }
      - { series: 'redis_script_values{key="expset_eviction_errors", instance="resharded"}', values: 0x14 0+9x5 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="ExpsetEvictionErrors", instance="bad"}', value: 1 }

  - name: rules are compared within a deployment, to the last digit, after time for a rollout
    interval: 1m
    input_series:
      - { series: 'redis_script_values{key="expset_rules_digest", job="redis", deployment="bad", instance="a"}', values: 9007199254740990x20 }
      - { series: 'redis_script_values{key="expset_rules_digest", job="redis", deployment="bad", instance="b"}', values: 9007199254740991x20 }
      - { series: 'redis_script_values{key="expset_rules_digest", job="redis", instance="c"}', values: 5x15 6x4 }
      - { series: 'redis_script_values{key="expset_rules_digest", job="redis", instance="d"}', values: 5x20 }
    alert_rule_test:
      - alertname: ExpsetRulesDiffer
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: redis, deployment: bad, severity: critical }
            exp_annotations: { summary: The nodes of redis do not all have the same expset.rules. }

  - name: wrong rules still alert when the old primary has gone, until they are set
    interval: 1m
    input_series:
      - { series: 'redis_script_values{key="expset_rules_digest", job="redis", instance="old"}', values: 5x3 stale }
      - { series: 'redis_script_values{key="expset_rules_digest", job="redis", instance="bad"}', values: 6x30 5x10 }
      - { series: 'redis_script_values{key="expset_rules_differ", job="redis", instance="bad"}', values: 1x30 0x10 }
    alert_rule_test:
      - alertname: ExpsetRulesDiffer
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: redis, severity: critical }
            exp_annotations: { summary: The nodes of redis do not all have the same expset.rules. }
      - { alertname: ExpsetRulesDiffer, eval_time: 35m, exp_alerts: [] }
