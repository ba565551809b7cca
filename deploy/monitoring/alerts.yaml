# Prometheus's alerting rules. They need only the broker's page, under any job's name.
groups:
  - name: cultivar-searches
    rules:
      - alert: CultivarSearchStalled
        expr: >-
          changes(cultivar_evaluations_total[5m]) == 0
          and ignoring (state) cultivar_search_state{state="running"} == 1
        for: 25m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.task }} has measured nothing for 30 minutes.
            `cultivar status` says what it lacks.

      - alert: CultivarSearchFlat
        expr: >-
          cultivar_since_promotion_seconds > 2 * 3600
          and ignoring (state) cultivar_search_state{state="running"} == 1
        labels: { severity: info }
        annotations:
          summary: >-
            {{ $labels.task }} has had no new champion for two hours.
            Give it an idea with `cultivar steer`, or end it with `cultivar stop`.

      - alert: CultivarSearchFailed
        expr: cultivar_search_state{state="failed"} == 1
        labels: { severity: critical }
        annotations:
          summary: >-
            {{ $labels.task }} has failed.
            Mend what `cultivar status` names, then `cultivar resume`.

      - alert: CultivarBudgetNearlySpent
        expr: >-
          cultivar_budget_used_ratio > 0.9
          and ignoring (budget, state) cultivar_search_state{state="running"} == 1
        for: 1m
        labels: { severity: info }
        annotations:
          summary: >-
            {{ $labels.task }} has used {{ $value | humanizePercentage }} of its {{ $labels.budget }}.
            To go on, `cultivar resume --add` more.

      # The broker asks again at least every five minutes.
      - alert: CultivarQuotaExhausted
        expr: increase(cultivar_model_errors_total{cause="quota"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: >-
            {{ $labels.model }} is out of quota.
            Add credit or raise the account's limit, and its work resumes.

  - name: cultivar-fleet
    rules:
      - alert: CultivarWorkersLost
        expr: increase(cultivar_lost_workers_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: >-
            Workers have fallen silent.
            The broker's log names them: check their hosts and start them again.

      - alert: CultivarNoDevice
        expr: >-
          cultivar_search_devices == 0
          and ignoring (state) cultivar_search_state{state="running"} == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: >-
            No worker can measure {{ $labels.task }} on {{ $labels.device_class }}.
            Start one with `cultivar worker`.

      - alert: CultivarWorkerBenched
        expr: cultivar_workers{state="benched"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            A canary on {{ $labels.device_class }} reads wrong or slow.
            `cultivar status --workers` names the worker: check its device's cooling and other users.

      - alert: CultivarJudgeStuck
        expr: increase(cultivar_stuck_judges_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: >-
            A worker has replaced a stuck judge.
            `cultivar status --workers` names the worker: check its device.

      - alert: CultivarJudgeHangs
        expr: cultivar_oldest_lease_age_seconds{kind="evaluate"} > 30 * 60
        labels: { severity: warning }
        annotations:
          summary: >-
            A worker has held one evaluation for over 30 minutes.
            Find it on the fleet's dashboard, check its device and restart it.

      - alert: CultivarBrokerGone
        expr: >-
          count by (job) (last_over_time(cultivar_search_state{state="running"}[1h]) == 1)
          unless on (job) cultivar_store_up
          unless on (job) last_over_time(cultivar_resident[1h]) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: >-
            The broker went away while a search was running.
            Start it again on the same store and address.

  - name: cultivar-store
    rules:
      - alert: CultivarRedisDown
        expr: cultivar_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: >-
            Redis is failing, so all work is paused.
            Restart it, or give it memory or disk: `cultivar status` says which.

      - alert: CultivarRedisSlow
        expr: histogram_quantile(0.9, rate(cultivar_store_write_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            Redis takes over half a second to store results.
            Move its data to a local disk that nothing else is writing to.

      - alert: CultivarRedisNearlyFull
        expr: cultivar_store_memory_bytes / cultivar_store_memory_limit_bytes > 0.9
        labels: { severity: warning }
        annotations:
          summary: >-
            Redis has used {{ $value | humanizePercentage }} of its memory.
            Raise its maxmemory before work pauses.
