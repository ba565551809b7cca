# For `promtool test rules`. A check with no exp_alerts expects silence.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: Only a running search that measures nothing is stalled
    interval: 1m
    input_series:
      - { series: 'cultivar_evaluations_total{task="stuck"}', values: 0+1x10 10x40 11+1x5 }
      - { series: 'cultivar_search_state{task="stuck", state="running"}', values: 1x60 }
      - { series: 'cultivar_evaluations_total{task="busy"}', values: 0+1x60 }
      - { series: 'cultivar_search_state{task="busy", state="running"}', values: 1x60 }
      - { series: 'cultivar_evaluations_total{task="paused"}', values: 7x60 }
      - { series: 'cultivar_search_state{task="paused", state="running"}', values: 0x60 }
    alert_rule_test:
      - { alertname: CultivarSearchStalled, eval_time: 38m }
      - { alertname: CultivarSearchStalled, eval_time: 54m }
      - alertname: CultivarSearchStalled
        eval_time: 41m
        exp_alerts:
          - exp_labels: { severity: warning, task: stuck }
            exp_annotations:
              summary: stuck has measured nothing for 30 minutes. `cultivar status` says what it lacks.

  - name: A running search is flat from two hours without a champion until the next
    interval: 1m
    input_series:
      - { series: 'cultivar_since_promotion_seconds{task="gemm"}', values: 7000+60x5 0 }
      - { series: 'cultivar_search_state{task="gemm", state="running"}', values: 1x6 }
      - { series: 'cultivar_since_promotion_seconds{task="done"}', values: 9000x6 }
      - { series: 'cultivar_search_state{task="done", state="running"}', values: 0x6 }
    alert_rule_test:
      - { alertname: CultivarSearchFlat, eval_time: 3m }
      - { alertname: CultivarSearchFlat, eval_time: 6m }
      - alertname: CultivarSearchFlat
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: info, task: gemm }
            exp_annotations:
              summary: gemm has had no new champion for two hours. Give it an idea with
                `cultivar steer`, or end it with `cultivar stop`.

  - name: A failure is told at once
    interval: 1m
    input_series:
      - { series: 'cultivar_search_state{task="gemm", state="failed"}', values: 0 1 }
      - { series: 'cultivar_search_state{task="gemm", state="running"}', values: 1 0 }
    alert_rule_test:
      - { alertname: CultivarSearchFailed, eval_time: 0m }
      - alertname: CultivarSearchFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, task: gemm, state: failed }
            exp_annotations:
              summary: gemm has failed. Mend what `cultivar status` names, then `cultivar resume`.

  - name: The budget that is nearly spent is named, until the search ends
    interval: 1m
    input_series:
      - { series: 'cultivar_budget_used_ratio{task="gemm", budget="usd"}', values: 0.89x2 0.95x4 }
      - { series: 'cultivar_budget_used_ratio{task="gemm", budget="seconds"}', values: 0.5x7 }
      - { series: 'cultivar_search_state{task="gemm", state="running"}', values: 1x5 0 0 }
    alert_rule_test:
      - { alertname: CultivarBudgetNearlySpent, eval_time: 2m }
      - { alertname: CultivarBudgetNearlySpent, eval_time: 7m }
      - alertname: CultivarBudgetNearlySpent
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: info, task: gemm, budget: usd }
            exp_annotations:
              summary: gemm has used 95% of its usd. To go on, `cultivar resume --add` more.

  - name: A quota is exhausted between retries, and other errors are no quota
    interval: 1m
    input_series:
      - { series: 'cultivar_model_errors_total{model="big", cause="quota"}', values: 0x4 1x4 2x20 }
      - { series: 'cultivar_model_errors_total{model="small", cause="passing"}', values: 0+1x30 }
    alert_rule_test:
      - { alertname: CultivarQuotaExhausted, eval_time: 4m }
      - { alertname: CultivarQuotaExhausted, eval_time: 21m }
      - alertname: CultivarQuotaExhausted
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, model: big, cause: quota }
            exp_annotations:
              summary: big is out of quota. Add credit or raise the account's limit, and its work resumes.

  - name: A lost worker is told of for a while, and a broker's restart loses none
    interval: 1m
    input_series:
      - { series: cultivar_lost_workers_total, values: 0x4 2x20 0x5 }
    alert_rule_test:
      - { alertname: CultivarWorkersLost, eval_time: 4m }
      - { alertname: CultivarWorkersLost, eval_time: 28m }
      - alertname: CultivarWorkersLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Workers have fallen silent. The broker's log names them: check their hosts
                and start them again."

  - name: A running search may be without a device for ten minutes
    interval: 1m
    input_series:
      - { series: 'cultivar_search_devices{task="gemm", device_class="h100"}', values: 8 0x15 }
      - { series: 'cultivar_search_state{task="gemm", device_class="h100", state="running"}', values: 1x12 0 }
    alert_rule_test:
      - { alertname: CultivarNoDevice, eval_time: 10m }
      - { alertname: CultivarNoDevice, eval_time: 13m }
      - alertname: CultivarNoDevice
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, task: gemm, device_class: h100 }
            exp_annotations:
              summary: No worker can measure gemm on h100. Start one with `cultivar worker`.

  - name: A benched worker has five minutes to recover
    interval: 1m
    input_series:
      - { series: 'cultivar_workers{device_class="h100", state="benched"}', values: 0 1x10 }
      - { series: 'cultivar_workers{device_class="h100", state="serving"}', values: 8 7x10 }
    alert_rule_test:
      - { alertname: CultivarWorkerBenched, eval_time: 5m }
      - alertname: CultivarWorkerBenched
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, device_class: h100, state: benched }
            exp_annotations:
              summary: "A canary on h100 reads wrong or slow. `cultivar status --workers` names the
                worker: check its device's cooling and other users."

  - name: A stuck judge is told of at once, and then forgotten
    interval: 1m
    input_series:
      - { series: cultivar_stuck_judges_total, values: 0x4 1x25 }
    alert_rule_test:
      - { alertname: CultivarJudgeStuck, eval_time: 4m }
      - alertname: CultivarJudgeStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "A worker has replaced a stuck judge. `cultivar status --workers` names the
                worker: check its device."
      - { alertname: CultivarJudgeStuck, eval_time: 25m }

  - name: A long evaluation is a hang, and a long request to a model is not
    interval: 1m
    input_series:
      - { series: 'cultivar_oldest_lease_age_seconds{kind="evaluate"}', values: 0+60x40 }
      - { series: 'cultivar_oldest_lease_age_seconds{kind="propose"}', values: 2000+60x40 }
    alert_rule_test:
      - { alertname: CultivarJudgeHangs, eval_time: 30m }
      - alertname: CultivarJudgeHangs
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, kind: evaluate }
            exp_annotations:
              summary: A worker has held one evaluation for over 30 minutes. Find it on the fleet's
                dashboard, check its device and restart it.

  - name: A broker may move, or end once its searches have
    interval: 1m
    input_series:
      - { series: 'cultivar_search_state{job="dead", state="running"}', values: 1 1 stale }
      - { series: 'cultivar_store_up{job="dead"}', values: 1 1 stale }
      - { series: 'cultivar_search_state{job="done", state="running"}', values: 1 0 stale }
      - { series: 'cultivar_store_up{job="done"}', values: 1 1 stale }
      - { series: 'cultivar_search_state{job="run", state="running"}', values: 1 1 stale }
      - { series: 'cultivar_resident{job="run"}', values: 0 0 stale }
      - { series: 'cultivar_search_state{job="moved", instance="a", state="running"}', values: 1 1 stale }
      - { series: 'cultivar_store_up{job="moved", instance="b"}', values: _ _ _ 1x10 }
    alert_rule_test:
      - { alertname: CultivarBrokerGone, eval_time: 6m }
      - alertname: CultivarBrokerGone
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: dead }
            exp_annotations:
              summary: The broker went away while a search was running. Start it again on the same
                store and address.

  - name: Redis may restart, and not stay away
    interval: 1m
    input_series:
      - { series: cultivar_store_up, values: 1 0 1 0 0 }
    alert_rule_test:
      - { alertname: CultivarRedisDown, eval_time: 1m }
      - alertname: CultivarRedisDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "Redis is failing, so all work is paused. Restart it, or give it memory or
                disk: `cultivar status` says which."

  - name: Redis is slow once its writes stay slow
    interval: 1m
    input_series:
      - { series: 'cultivar_store_write_duration_seconds_bucket{le="0.5"}', values: 0+100x20 2000x20 }
      - { series: 'cultivar_store_write_duration_seconds_bucket{le="1"}', values: 0+100x40 }
      - { series: 'cultivar_store_write_duration_seconds_bucket{le="+Inf"}', values: 0+100x40 }
    alert_rule_test:
      - { alertname: CultivarRedisSlow, eval_time: 25m }
      - alertname: CultivarRedisSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Redis takes over half a second to store results. Move its data to a local
                disk that nothing else is writing to.

  - name: Only a Redis with a limit can be nearly full
    interval: 1m
    input_series:
      - { series: 'cultivar_store_memory_bytes{job="limited"}', values: 89 92 }
      - { series: 'cultivar_store_memory_limit_bytes{job="limited"}', values: 100 100 }
      - { series: 'cultivar_store_memory_bytes{job="unlimited"}', values: 500 600 }
    alert_rule_test:
      - { alertname: CultivarRedisNearlyFull, eval_time: 0m }
      - alertname: CultivarRedisNearlyFull
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, job: limited }
            exp_annotations:
              summary: Redis has used 92% of its memory. Raise its maxmemory before work pauses.
