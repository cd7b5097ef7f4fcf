# docs/operations.md has an entry for each alert.
groups:
  - name: resourcereader
    rules:
      - alert: ResourceReaderNoServer
        # Not `absent`, which would also fire where the server is switched off.
        expr: max(present_over_time(resourcereader_ready[1d])) unless max(resourcereader_ready == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No server is ready, so peers keep offers that may no longer hold
      - alert: ResourceReaderNoWebhook
        expr: max(present_over_time(resourcereader_webhook_ready[1d])) unless max(resourcereader_webhook_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No webhook is ready, so the new pods of peers and of local borrowers are refused
      - alert: ResourceReaderStaleCache
        expr: resourcereader_informer_stale_seconds > 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is out of touch with the API server's {{ $labels.resource }}"
      - alert: ResourceReaderPeerOveruse
        # A loan comes and goes, and pods take time to end after a window has closed.
        expr: max by (peer, pool, resource) (resourcereader_peer_overuse) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} holds more {{ $labels.resource }} than the policy gives it"
      - alert: ResourceReaderOfferCollapsed
        # Only firm pools, since a loan is meant to come and go.
        expr: >-
          max by (peer, pool) (resourcereader_peer_offer{resource="cpu"})
          < 0.1 * max by (peer, pool) (avg_over_time(resourcereader_peer_offer{resource="cpu"}[6h]))
          and on (pool) resourcereader_pool_info{capacity="firm"}
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.peer }} is offered under a tenth of its usual CPU"
      - alert: ResourceReaderLapsedAgent
        expr: max(resourcereader_agents{state="silent"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes whose agent a server does not hear from: {{ $value }}"
      - alert: ResourceReaderAgentCannotAct
        expr: resourcereader_agent_state{state="Blind"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot measure, limit or evict, and so lends nothing"
      - alert: ResourceReaderEvictionStorm
        expr: sum(increase(resourcereader_agent_evictions_total{outcome="evicted"}[10m])) > 20
        labels: {severity: warning}
        annotations:
          summary: Agents have evicted over 20 pods in 10 minutes
      - alert: ResourceReaderRejectedConfig
        expr: >-
          resourcereader_file_in_force == 0
          or resourcereader_slo_config_valid == 0
          or min(resourcereader_agent_config_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A configuration is refused: {{ or $labels.file $labels.key \"an agent's\" }}"
      - alert: ResourceReaderProtectionFailing
        expr: >-
          rate(resourcereader_agent_write_failures_total[5m]) > 0
          or rate(resourcereader_agent_strategy_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.strategy }} keeps failing on {{ $labels.instance }}"
