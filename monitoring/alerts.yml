# Alert rules for Prometheus. They expect the daemons to be scraped as the job `nvbridge`.
groups:
  - name: nvbridge
    rules:
      - alert: NvbridgeDaemonDown
        expr: up{job="nvbridge"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so no host can connect."

      - alert: NvbridgeCoreDown
        expr: nvbridge_core_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Core {{ $labels.core }} of {{ $labels.instance }} is missing."

      # A port or a root port that has never been cabled raises nothing.
      - alert: NvbridgePortLinkLost
        expr: nvbridge_port_link_up == 0 and max_over_time(nvbridge_port_link_up[1d]) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.instance }} has lost its link."

      - alert: NvbridgePcieLinkLost
        expr: nvbridge_pcie_link_up == 0 and max_over_time(nvbridge_pcie_link_up[1d]) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Root port {{ $labels.root_port }} of {{ $labels.instance }} has lost its link."

      - alert: NvbridgeFramesDamaged
        expr: rate(nvbridge_drops_total{cause="mac_error"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} of {{ $labels.instance }} keeps receiving damaged frames."

      - alert: NvbridgeQueuesShort
        expr: >
          nvbridge_pool_free{pool="grantable_queues"}
          < 0.1 * nvbridge_pool_at_rest{pool="grantable_queues"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under a tenth of its queues left for new hosts."

  - name: nvbridge-ssds
    rules:
      - alert: NvbridgeSsdDown
        expr: nvbridge_ssd_ready == 0 unless ignoring(model) nvbridge_ssd_in_maintenance == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.ssd }} of {{ $labels.instance }} has failed or is gone."

      - alert: NvbridgeSsdWarns
        expr: nvbridge_ssd_critical_warning{warning!="temperature"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.ssd }} of {{ $labels.instance }} warns: {{ $labels.warning }}."

      - alert: NvbridgeSsdHot
        expr: >
          nvbridge_ssd_temperature_celsius >= nvbridge_ssd_temperature_limit_celsius
          or (nvbridge_ssd_temperature_celsius
            and ignoring(warning) nvbridge_ssd_critical_warning{warning="temperature"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.ssd }} of {{ $labels.instance }} is at {{ $value }} °C."

      - alert: NvbridgeSsdWorn
        expr: nvbridge_ssd_wear_ratio >= 0.9
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.ssd }} of {{ $labels.instance }} has used
            {{ $value | humanizePercentage }} of its rated life.

      - alert: NvbridgeSsdSpareFalling
        expr: nvbridge_ssd_spare_ratio < nvbridge_ssd_spare_limit_ratio + 0.1
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.ssd }} of {{ $labels.instance }} has
            {{ $value | humanizePercentage }} of its spare capacity left.

      - alert: NvbridgeSsdMediaErrors
        expr: increase(nvbridge_ssd_media_errors_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.ssd }} of {{ $labels.instance }} has new media errors."

      - alert: NvbridgeSsdReset
        expr: increase(nvbridge_ssd_resets_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.ssd }} of {{ $labels.instance }} had to be reset."

      - alert: NvbridgeSsdHealthStale
        expr: nvbridge_ssd_health_age_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.ssd }} of {{ $labels.instance }} no longer reports its health."
