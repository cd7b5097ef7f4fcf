rule_files: [../../deploy/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'resourcereader_ready{instance="a"}', values: 1 1 stale}
      - {series: 'resourcereader_ready{instance="b"}', values: 1x10 stale}
      - {series: 'resourcereader_informer_stale_seconds{instance="a", resource="pods"}', values: 0 0 30 90 150 210 0}
      - {series: 'resourcereader_informer_stale_seconds{instance="b", resource="pods"}', values: 0 70 0 0 30 0 0}
      - {series: 'resourcereader_agents{instance="a", state="silent"}', values: 0 3 3 0 2x20}
      - {series: 'resourcereader_agents{instance="a", state="lending"}', values: 9x24}
      - {series: 'resourcereader_agent_state{instance="a", state="Blind"}', values: 1 1 0 1x20}
      - {series: 'resourcereader_agent_state{instance="b", state="Withdrawn"}', values: 1x24}
      - {series: 'resourcereader_agent_evictions_total{instance="a", outcome="evicted"}', values: 0+1x10 12+2x12}
      - {series: 'resourcereader_agent_evictions_total{instance="b", outcome="evicted"}', values: 0x10 1+1x12}
      - {series: 'resourcereader_agent_evictions_total{instance="b", outcome="refused"}', values: 0+9x24}
      - {series: 'resourcereader_file_in_force{instance="a", file="policy"}', values: 1 0x10 1x12}
      - {series: 'resourcereader_slo_config_valid{instance="c", key="system-config"}', values: 1x11 0x12}
      - {series: 'resourcereader_agent_config_valid{instance="a"}', values: 1x11 0x12}
      - {series: 'resourcereader_agent_config_valid{instance="b"}', values: 1x11 0x12}
      - {series: 'resourcereader_agent_write_failures_total{instance="a", strategy="BatchResource"}', values: 0+60x24}
      - {series: 'resourcereader_agent_strategy_failures_total{instance="a", strategy="CPUBurst"}', values: 0 5x23}
      - {series: 'resourcereader_webhook_ready{instance="a"}', values: 1 1 stale}
      - {series: 'resourcereader_webhook_ready{instance="b"}', values: 1x10 0x12}
      - {series: 'resourcereader_peer_overuse{instance="a", peer="rome", pool="p", resource="cpu"}', values: 2x40}
      - {series: 'resourcereader_peer_offer{instance="a", peer="rome", pool="p", resource="cpu"}', values: 40x10 1x30}
      - {series: 'resourcereader_peer_offer{instance="a", peer="oslo", pool="p", resource="cpu"}', values: 0x40}
      - {series: 'resourcereader_peer_offer{instance="a", peer="rome", pool="spare", resource="cpu"}', values: 40x10 0x30}
      - {series: 'resourcereader_pool_info{instance="a", pool="p", capacity="firm"}', values: 1x40}
      - {series: 'resourcereader_pool_info{instance="a", pool="spare", capacity="idle"}', values: 1x40}
    alert_rule_test:
      - {alertname: ResourceReaderOfferCollapsed, eval_time: 20m}
      - alertname: ResourceReaderOfferCollapsed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, peer: rome, pool: p}
            exp_annotations: {summary: rome is offered under a tenth of its usual CPU}
      - {alertname: ResourceReaderPeerOveruse, eval_time: 20m}
      - alertname: ResourceReaderPeerOveruse
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, peer: rome, pool: p, resource: cpu}
            exp_annotations: {summary: rome holds more cpu than the policy gives it}
      - {alertname: ResourceReaderNoWebhook, eval_time: 10m}
      - alertname: ResourceReaderNoWebhook
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No webhook is ready, so the new pods of peers and of local borrowers are refused"}
      - {alertname: ResourceReaderNoServer, eval_time: 10m}
      - alertname: ResourceReaderNoServer
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No server is ready, so peers keep offers that may no longer hold"}
      - {alertname: ResourceReaderStaleCache, eval_time: 2m}
      - alertname: ResourceReaderStaleCache
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, resource: pods}
            exp_annotations: {summary: "a is out of touch with the API server's pods"}
      - {alertname: ResourceReaderLapsedAgent, eval_time: 7m}
      - alertname: ResourceReaderLapsedAgent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Nodes whose agent a server does not hear from: 2"}
      - {alertname: ResourceReaderAgentCannotAct, eval_time: 6m}
      - alertname: ResourceReaderAgentCannotAct
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, state: Blind}
            exp_annotations: {summary: "a cannot measure, limit or evict, and so lends nothing"}
      - {alertname: ResourceReaderEvictionStorm, eval_time: 10m}
      - alertname: ResourceReaderEvictionStorm
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Agents have evicted over 20 pods in 10 minutes}
      - {alertname: ResourceReaderRejectedConfig, eval_time: 4m}
      - alertname: ResourceReaderRejectedConfig
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, file: policy}
            exp_annotations: {summary: "A configuration is refused: policy"}
      - alertname: ResourceReaderRejectedConfig
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: c, key: system-config}
            exp_annotations: {summary: "A configuration is refused: system-config"}
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A configuration is refused: an agent's"}
      - {alertname: ResourceReaderProtectionFailing, eval_time: 5m}
      - alertname: ResourceReaderProtectionFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, strategy: BatchResource}
            exp_annotations: {summary: BatchResource keeps failing on a}
