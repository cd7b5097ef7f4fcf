image:
  # There is no published image: build the Dockerfile, and push it where your nodes can pull.
  repository: resourcereader
  tag: ""                      # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The policy file of the server, the slice controller and the webhook. A change applies without a restart.
policy:
  share: 100

# What a node does once it has the label resourcereader.io/lend=true. A change applies without a restart.
# The comments show the defaults; docs/settings.md explains each key.
lending: {}
  # enabled: true
  # resources: [cpu, memory]
  # percentOfIdle: 60
  # watermarks:
  #   cpu: {high: 80, low: 30}
  #   memory: {high: 60, low: 30}
  # protection:
  #   cpuPriority: false       # switch this on: it is what protects the owners' latency
  #   cpuCeilingPercent: 0
  #   ownerStallPercent: 20
  #   disks: []
  #   network: {linkMegabits: 0, leastPercent: 5, mostPercent: 40}
  # exceptions: []             # each has a nodeSelector, and any of the keys above

server:
  enabled: true
  replicas: 2
  tls:
    # A Secret with tls.crt, tls.key and ca.crt, for the name resourcereader.NAMESPACE.svc. It adds port 6443.
    secretName: ""
    # Port 6001, which Liqo 0.10 needs and which asks for no certificate. Unset, it stays open; with
    # requireClientCertificates you must choose.
    keepPlaintext: null
    requireClientCertificates: false
    operators: []              # names in certificates that may read for any peer, the slice controller's among them
  karmada:
    peer: ""                   # answer Karmada's estimator API with this peer's offer; see docs/karmada.md
    clients: []                # names in its certificates, if not those of Karmada's own scripts
    serviceType: ClusterIP     # of the Service resourcereader-karmada, on port 10352
  extraArgs: []
  resources:
    # Enough for 500 nodes. At 5,000 with an agent on each, request a core and 512Mi.
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 768Mi}
  nodeSelector: {}
  tolerations: []

agent:
  enabled: true
  dryRun: false                # changes nothing, so it also leaves in place what an earlier agent did
  # The first step of uninstalling: every agent undoes what it did, and is ready once nothing is left.
  standDown: false
  # Delete a borrower whose disruption budget holds up memory that owners need. With false, agents get no right to delete pods.
  overrideBudgets: true
  # Lend only what will probably stay idle for this long. With "", the loan follows the last few seconds.
  loanHorizon: 1h
  ownerStallLimit: 20          # for nodes whose lending.protection has no ownerStallPercent
  # Sharing the link needs the host's network and NET_ADMIN. The agent's metrics then use this port of the node.
  networkAccess: false
  hostNetworkPort: 9478
  # Only if you come from Volcano: its colocation-config. If it is empty, the ConfigMap is left to you.
  config: {}
  stateDir: /var/lib/resourcereader
  # Mounted read-only, for cpu_manager_state. Make it "" if no node has a static CPU manager.
  kubeletDir: /var/lib/kubelet
  # Its folders with secrets and sockets, which are covered up. One that is missing is made, empty.
  kubeletHidden: [pods, pki, plugins, plugins_registry, pod-resources, device-plugins]
  resctrl: false               # mounts /sys/fs/resctrl, and uses the host's PID namespace
  # Mounted writable for system-config. /proc/sys/vm serves the mainline fields. The others take /sys/kernel/mm,
  # /sys/kernel/debug and /proc/sys/kernel, and whoever can write the last is root on the host.
  systemConfigPaths: []
  admissionPolicies:
    ownNode: true              # an agent may change only its own node
    ownPods: true              # and end only its pods; see docs/install.md for the cost
  tlsSecretName: ""            # a client certificate, if the server requires one
  seLinuxOptions: {}           # {type: spc_t} where SELinux is enforcing
  priorityClassName: system-node-critical
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 192Mi}
  nodeSelector: {}
  tolerations:
    - operator: Exists

sloController:
  # Switch it off where Koordinator's own controller runs.
  enabled: true
  replicas: 2
  configNamespace: ""          # of slo-controller-config: the release's, or koordinator-system for an existing one
  # Only if you come from Koordinator: its keys, each as YAML or as JSON text. If it is empty, the ConfigMap is left to you.
  config: {}
  extraArgs: []
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations: []

sliceController:
  enabled: false               # it needs Liqo 1.x
  replicas: 2
  className: exact
  shrinkGrants: false          # cut a grant that the offer no longer covers, down to what is in use
  guardStatus: true            # an admission policy keeps consumers from writing a slice's status
  liqoNamespace: liqo          # whose service accounts may still write it
  tlsSecretName: ""            # an operator's client certificate, if the server requires one
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 384Mi}
  nodeSelector: {}
  tolerations: []

webhook:
  # It keeps peers' pods in their pools, and makes borrowers. Unset, it is on if the policy has an idle pool or `enforce`.
  enabled: null
  replicas: 2
  # Without cert-manager, Helm makes a certificate for ten years and keeps it across upgrades.
  certManager:
    enabled: false
    issuerRef: {}              # empty for a self-signed Issuer of the chart's own
  priorityClassName: system-cluster-critical
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations: []

crd:
  # One that this release did not install, such as Koordinator's, is left alone.
  enabled: true

networkPolicy:
  enabled: false
  # Who may reach the gRPC ports besides our own pods, and who may reach the metrics.
  peers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: liqo}
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  serviceMonitor: false        # these two need the Prometheus operator
  prometheusRule: false
  dashboard: false             # a ConfigMap for Grafana's sidecar
  labels: {}                   # for the three, such as {release: kube-prometheus-stack}
