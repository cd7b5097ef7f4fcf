enabled: true
resources: [cpu, memory]
percentOfIdle: 50
watermarks:
  cpu: {high: 85, low: 40}
  memory: {high: 70, low: 35}
protection:
  cpuPriority: true
  cpuCeilingPercent: 75
  ownerStallPercent: 15
  disks:
    - {device: /dev/sda, readBytesPerSecond: 1Mi, writeBytesPerSecond: 2M, readsPerSecond: 30, writesPerSecond: 40}
  network: {linkMegabits: 1000, leastPercent: 10, mostPercent: 30}
exceptions:
  - nodeSelector: {matchLabels: {pool: db}}
    resources: [cpu]
    watermarks: {cpu: {high: 50}}
