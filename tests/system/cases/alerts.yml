# For `promtool test rules`. In each case the instance `bad` must fire, and `good` must not.
rule_files: [../../../monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: up{instance="bad",job="nvbridge"}
        values: 0x30
      - series: up{instance="good",job="nvbridge"}
        values: 1x28 0 0
      - series: up{instance="good",job="other"}
        values: 0x30
    alert_rule_test:
      - alertname: NvbridgeDaemonDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, job: nvbridge}
            exp_annotations: {summary: "bad does not answer, so no host can connect."}

  - interval: 1m
    input_series:
      - series: nvbridge_core_up{instance="bad",core="1"}
        values: 0x30
      - series: nvbridge_core_up{instance="good",core="1"}
        values: 1x30
    alert_rule_test:
      - alertname: NvbridgeCoreDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, core: "1"}
            exp_annotations: {summary: "Core 1 of bad is missing."}

  - interval: 1m
    input_series:
      - series: nvbridge_port_link_up{instance="bad",port="1"}
        values: 1x5 0x24
      - series: nvbridge_port_link_up{instance="good",port="1"}
        values: 0x30
    alert_rule_test:
      - alertname: NvbridgePortLinkLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, port: "1"}
            exp_annotations: {summary: "Port 1 of bad has lost its link."}

  - interval: 1m
    input_series:
      - series: nvbridge_pcie_link_up{instance="bad",root_port="1"}
        values: 1x5 0x24
      - series: nvbridge_pcie_link_up{instance="good",root_port="1"}
        values: 0x30
    alert_rule_test:
      - alertname: NvbridgePcieLinkLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, root_port: "1"}
            exp_annotations: {summary: "Root port 1 of bad has lost its link."}

  - interval: 1m
    input_series:
      - series: nvbridge_drops_total{instance="bad",source="port0",cause="mac_error"}
        values: 0+1x30
      - series: nvbridge_drops_total{instance="good",source="port0",cause="mac_error"}
        values: 0x26 9x3
    alert_rule_test:
      - alertname: NvbridgeFramesDamaged
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, source: port0, cause: mac_error}
            exp_annotations: {summary: "port0 of bad keeps receiving damaged frames."}

  - interval: 1m
    input_series:
      - series: nvbridge_pool_free{instance="bad",pool="grantable_queues"}
        values: 99x30
      - series: nvbridge_pool_at_rest{instance="bad",pool="grantable_queues"}
        values: 1000x30
      - series: nvbridge_pool_free{instance="good",pool="grantable_queues"}
        values: 101x30
      - series: nvbridge_pool_at_rest{instance="good",pool="grantable_queues"}
        values: 1000x30
    alert_rule_test:
      - alertname: NvbridgeQueuesShort
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, pool: grantable_queues}
            exp_annotations: {summary: "bad has under a tenth of its queues left for new hosts."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_ready{instance="bad",ssd="ssd0",model="M"}
        values: 0x30
      - series: nvbridge_ssd_in_maintenance{instance="bad",ssd="ssd0"}
        values: 0x30
      - series: nvbridge_ssd_ready{instance="good",ssd="ssd0",model="M"}
        values: 0x30
      - series: nvbridge_ssd_in_maintenance{instance="good",ssd="ssd0"}
        values: 1x30
    alert_rule_test:
      - alertname: NvbridgeSsdDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, ssd: ssd0, model: M}
            exp_annotations: {summary: "ssd0 of bad has failed or is gone."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_critical_warning{instance="bad",ssd="ssd0",warning="read_only"}
        values: 1x30
      - series: nvbridge_ssd_critical_warning{instance="good",ssd="ssd0",warning="read_only"}
        values: 0x30
      - series: nvbridge_ssd_critical_warning{instance="good",ssd="ssd0",warning="temperature"}
        values: 1x30
    alert_rule_test:
      - alertname: NvbridgeSsdWarns
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, ssd: ssd0, warning: read_only}
            exp_annotations: {summary: "ssd0 of bad warns: read_only."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_temperature_celsius{instance="bad",ssd="ssd0"}
        values: 70x30
      - series: nvbridge_ssd_temperature_limit_celsius{instance="bad",ssd="ssd0"}
        values: 70x30
      - series: nvbridge_ssd_temperature_celsius{instance="good",ssd="ssd0"}
        values: 69x30
      - series: nvbridge_ssd_temperature_limit_celsius{instance="good",ssd="ssd0"}
        values: 70x30
    alert_rule_test:
      - alertname: NvbridgeSsdHot
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, ssd: ssd0}
            exp_annotations: {summary: "ssd0 of bad is at 70 °C."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_temperature_celsius{instance="bad",ssd="ssd0"}
        values: 60x30
      - series: nvbridge_ssd_critical_warning{instance="bad",ssd="ssd0",warning="temperature"}
        values: 1x30
      - series: nvbridge_ssd_temperature_celsius{instance="good",ssd="ssd0"}
        values: 60x30
      - series: nvbridge_ssd_critical_warning{instance="good",ssd="ssd0",warning="temperature"}
        values: 0x30
    alert_rule_test:
      - alertname: NvbridgeSsdHot
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, ssd: ssd0}
            exp_annotations: {summary: "ssd0 of bad is at 60 °C."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_wear_ratio{instance="bad",ssd="ssd0"}
        values: 0.9x30
      - series: nvbridge_ssd_wear_ratio{instance="good",ssd="ssd0"}
        values: 0.89x30
    alert_rule_test:
      - alertname: NvbridgeSsdWorn
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, ssd: ssd0}
            exp_annotations: {summary: "ssd0 of bad has used 90% of its rated life."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_spare_ratio{instance="bad",ssd="ssd0"}
        values: 0.19x30
      - series: nvbridge_ssd_spare_limit_ratio{instance="bad",ssd="ssd0"}
        values: 0.1x30
      - series: nvbridge_ssd_spare_ratio{instance="good",ssd="ssd0"}
        values: 0.21x30
      - series: nvbridge_ssd_spare_limit_ratio{instance="good",ssd="ssd0"}
        values: 0.1x30
    alert_rule_test:
      - alertname: NvbridgeSsdSpareFalling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, ssd: ssd0}
            exp_annotations: {summary: "ssd0 of bad has 19% of its spare capacity left."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_media_errors_total{instance="bad",ssd="ssd0"}
        values: 3x20 4x9
      - series: nvbridge_ssd_media_errors_total{instance="good",ssd="ssd0"}
        values: 3x30
    alert_rule_test:
      - alertname: NvbridgeSsdMediaErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, ssd: ssd0}
            exp_annotations: {summary: "ssd0 of bad has new media errors."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_resets_total{instance="bad",ssd="ssd0"}
        values: 0x20 1x9
      - series: nvbridge_ssd_resets_total{instance="good",ssd="ssd0"}
        values: 2x20 0x9
    alert_rule_test:
      - alertname: NvbridgeSsdReset
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, ssd: ssd0}
            exp_annotations: {summary: "ssd0 of bad had to be reset."}

  - interval: 1m
    input_series:
      - series: nvbridge_ssd_health_age_seconds{instance="bad",ssd="ssd0"}
        values: 0+60x30
      - series: nvbridge_ssd_health_age_seconds{instance="good",ssd="ssd0"}
        values: 59x30
    alert_rule_test:
      - alertname: NvbridgeSsdHealthStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, ssd: ssd0}
            exp_annotations: {summary: "ssd0 of bad no longer reports its health."}
