apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodeslos.slo.koordinator.sh}
spec:
  group: slo.koordinator.sh
  scope: Cluster
  names: {kind: NodeSLO, listKind: NodeSLOList, plural: nodeslos, singular: nodeslo}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        description: How the node of the same name protects its pods from one another.
        properties:
          spec:
            type: object
            properties:
              resourceUsedThresholdWithBE:
                type: object
                properties:
                  enable: {type: boolean}
                  cpuSuppressThresholdPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  cpuSuppressMinPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  cpuSuppressPolicy: {type: string}
                  memoryEvictThresholdPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  memoryEvictLowerPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  cpuEvictBESatisfactionUpperPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  cpuEvictBESatisfactionLowerPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  cpuEvictBEUsageThresholdPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  cpuEvictTimeWindowSeconds: {type: integer, format: int64, minimum: 1}
                  cpuEvictPolicy: {type: string}
                  cpuEvictThresholdPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  cpuEvictLowerPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                  cpuAllocatableEvictThresholdPercent: {type: integer, format: int64, minimum: 0}
                  cpuAllocatableEvictLowerPercent: {type: integer, format: int64, minimum: 0}
                  memoryAllocatableEvictThresholdPercent: {type: integer, format: int64, minimum: 0}
                  memoryAllocatableEvictLowerPercent: {type: integer, format: int64, minimum: 0}
                  evictEnabledPriorityThreshold: {type: integer, format: int32}
                  allocatableEvictPriorityThreshold: {type: integer, format: int32, minimum: 0, maximum: 7999}
              resourceQOSStrategy:
                type: object
                properties:
                  policies:
                    type: object
                    properties:
                      cpuPolicy: {type: string}
                      netQOSPolicy: {type: string}
                  lsrClass:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          groupIdentity: {type: integer, format: int64, minimum: -1, maximum: 2}
                          schedIdle: {type: integer, format: int64, minimum: 0, maximum: 1}
                          coreExpeller: {type: boolean}
                      memoryQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          minLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          lowLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          throttlingPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkRatio: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkScalePermill: {type: integer, format: int64, minimum: 1, maximum: 1000}
                          wmarkMinAdj: {type: integer, format: int64, minimum: -25, maximum: 50}
                          priorityEnable: {type: integer, format: int64, minimum: 0, maximum: 1}
                          priority: {type: integer, format: int64, minimum: 0, maximum: 12}
                          oomKillGroup: {type: integer, format: int64, minimum: 0, maximum: 1}
                      resctrlQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          catRangeStartPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          catRangeEndPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          mbaPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                      blkioQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name: {type: string}
                                type: {type: string}
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS: {type: integer, format: int64, minimum: 0}
                                    writeIOPS: {type: integer, format: int64, minimum: 0}
                                    readBPS: {type: integer, format: int64, minimum: 0}
                                    writeBPS: {type: integer, format: int64, minimum: 0}
                                    ioWeightPercent: {type: integer, format: int64, minimum: 1, maximum: 100}
                                    readLatency: {type: integer, format: int64}
                                    writeLatency: {type: integer, format: int64}
                                    readLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    writeLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    enableUserModel: {type: boolean}
                                    modelReadBPS: {type: integer, format: int64, minimum: 1}
                                    modelReadSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelReadRandIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteBPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteRandIOPS: {type: integer, format: int64, minimum: 1}
                      networkQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          ingressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          ingressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                          egressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          egressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                  lsClass:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          groupIdentity: {type: integer, format: int64, minimum: -1, maximum: 2}
                          schedIdle: {type: integer, format: int64, minimum: 0, maximum: 1}
                          coreExpeller: {type: boolean}
                      memoryQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          minLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          lowLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          throttlingPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkRatio: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkScalePermill: {type: integer, format: int64, minimum: 1, maximum: 1000}
                          wmarkMinAdj: {type: integer, format: int64, minimum: -25, maximum: 50}
                          priorityEnable: {type: integer, format: int64, minimum: 0, maximum: 1}
                          priority: {type: integer, format: int64, minimum: 0, maximum: 12}
                          oomKillGroup: {type: integer, format: int64, minimum: 0, maximum: 1}
                      resctrlQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          catRangeStartPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          catRangeEndPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          mbaPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                      blkioQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name: {type: string}
                                type: {type: string}
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS: {type: integer, format: int64, minimum: 0}
                                    writeIOPS: {type: integer, format: int64, minimum: 0}
                                    readBPS: {type: integer, format: int64, minimum: 0}
                                    writeBPS: {type: integer, format: int64, minimum: 0}
                                    ioWeightPercent: {type: integer, format: int64, minimum: 1, maximum: 100}
                                    readLatency: {type: integer, format: int64}
                                    writeLatency: {type: integer, format: int64}
                                    readLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    writeLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    enableUserModel: {type: boolean}
                                    modelReadBPS: {type: integer, format: int64, minimum: 1}
                                    modelReadSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelReadRandIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteBPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteRandIOPS: {type: integer, format: int64, minimum: 1}
                      networkQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          ingressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          ingressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                          egressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          egressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                  beClass:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          groupIdentity: {type: integer, format: int64, minimum: -1, maximum: 2}
                          schedIdle: {type: integer, format: int64, minimum: 0, maximum: 1}
                          coreExpeller: {type: boolean}
                      memoryQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          minLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          lowLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          throttlingPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkRatio: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkScalePermill: {type: integer, format: int64, minimum: 1, maximum: 1000}
                          wmarkMinAdj: {type: integer, format: int64, minimum: -25, maximum: 50}
                          priorityEnable: {type: integer, format: int64, minimum: 0, maximum: 1}
                          priority: {type: integer, format: int64, minimum: 0, maximum: 12}
                          oomKillGroup: {type: integer, format: int64, minimum: 0, maximum: 1}
                      resctrlQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          catRangeStartPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          catRangeEndPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          mbaPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                      blkioQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name: {type: string}
                                type: {type: string}
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS: {type: integer, format: int64, minimum: 0}
                                    writeIOPS: {type: integer, format: int64, minimum: 0}
                                    readBPS: {type: integer, format: int64, minimum: 0}
                                    writeBPS: {type: integer, format: int64, minimum: 0}
                                    ioWeightPercent: {type: integer, format: int64, minimum: 1, maximum: 100}
                                    readLatency: {type: integer, format: int64}
                                    writeLatency: {type: integer, format: int64}
                                    readLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    writeLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    enableUserModel: {type: boolean}
                                    modelReadBPS: {type: integer, format: int64, minimum: 1}
                                    modelReadSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelReadRandIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteBPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteRandIOPS: {type: integer, format: int64, minimum: 1}
                      networkQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          ingressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          ingressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                          egressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          egressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                  systemClass:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          groupIdentity: {type: integer, format: int64, minimum: -1, maximum: 2}
                          schedIdle: {type: integer, format: int64, minimum: 0, maximum: 1}
                          coreExpeller: {type: boolean}
                      memoryQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          minLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          lowLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          throttlingPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkRatio: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkScalePermill: {type: integer, format: int64, minimum: 1, maximum: 1000}
                          wmarkMinAdj: {type: integer, format: int64, minimum: -25, maximum: 50}
                          priorityEnable: {type: integer, format: int64, minimum: 0, maximum: 1}
                          priority: {type: integer, format: int64, minimum: 0, maximum: 12}
                          oomKillGroup: {type: integer, format: int64, minimum: 0, maximum: 1}
                      resctrlQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          catRangeStartPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          catRangeEndPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          mbaPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                      blkioQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name: {type: string}
                                type: {type: string}
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS: {type: integer, format: int64, minimum: 0}
                                    writeIOPS: {type: integer, format: int64, minimum: 0}
                                    readBPS: {type: integer, format: int64, minimum: 0}
                                    writeBPS: {type: integer, format: int64, minimum: 0}
                                    ioWeightPercent: {type: integer, format: int64, minimum: 1, maximum: 100}
                                    readLatency: {type: integer, format: int64}
                                    writeLatency: {type: integer, format: int64}
                                    readLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    writeLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    enableUserModel: {type: boolean}
                                    modelReadBPS: {type: integer, format: int64, minimum: 1}
                                    modelReadSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelReadRandIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteBPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteRandIOPS: {type: integer, format: int64, minimum: 1}
                      networkQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          ingressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          ingressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                          egressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          egressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                  cgroupRoot:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          groupIdentity: {type: integer, format: int64, minimum: -1, maximum: 2}
                          schedIdle: {type: integer, format: int64, minimum: 0, maximum: 1}
                          coreExpeller: {type: boolean}
                      memoryQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          minLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          lowLimitPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          throttlingPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkRatio: {type: integer, format: int64, minimum: 0, maximum: 100}
                          wmarkScalePermill: {type: integer, format: int64, minimum: 1, maximum: 1000}
                          wmarkMinAdj: {type: integer, format: int64, minimum: -25, maximum: 50}
                          priorityEnable: {type: integer, format: int64, minimum: 0, maximum: 1}
                          priority: {type: integer, format: int64, minimum: 0, maximum: 12}
                          oomKillGroup: {type: integer, format: int64, minimum: 0, maximum: 1}
                      resctrlQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          catRangeStartPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          catRangeEndPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                          mbaPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                      blkioQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name: {type: string}
                                type: {type: string}
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS: {type: integer, format: int64, minimum: 0}
                                    writeIOPS: {type: integer, format: int64, minimum: 0}
                                    readBPS: {type: integer, format: int64, minimum: 0}
                                    writeBPS: {type: integer, format: int64, minimum: 0}
                                    ioWeightPercent: {type: integer, format: int64, minimum: 1, maximum: 100}
                                    readLatency: {type: integer, format: int64}
                                    writeLatency: {type: integer, format: int64}
                                    readLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    writeLatencyPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
                                    enableUserModel: {type: boolean}
                                    modelReadBPS: {type: integer, format: int64, minimum: 1}
                                    modelReadSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelReadRandIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteBPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteSeqIOPS: {type: integer, format: int64, minimum: 1}
                                    modelWriteRandIOPS: {type: integer, format: int64, minimum: 1}
                      networkQOS:
                        type: object
                        properties:
                          enable: {type: boolean}
                          ingressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          ingressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
                          egressRequest:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 0
                          egressLimit:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            x-kubernetes-int-or-string: true
                            default: 100
              cpuBurstStrategy:
                type: object
                properties:
                  policy: {type: string}
                  cpuBurstPercent: {type: integer, format: int64, minimum: 1, maximum: 10000}
                  cfsQuotaBurstPercent: {type: integer, format: int64, minimum: 100}
                  cfsQuotaBurstPeriodSeconds: {type: integer, format: int64, minimum: -1}
                  sharePoolThresholdPercent: {type: integer, format: int64, minimum: 0, maximum: 100}
              systemStrategy:
                type: object
                properties:
                  minFreeKbytesFactor: {type: integer, format: int64, minimum: 1}
                  watermarkScaleFactor: {type: integer, format: int64, minimum: 1, maximum: 400}
                  memcgReapBackGround: {type: integer, format: int64, minimum: 0, maximum: 1}
                  schedGroupIdentityEnabled: {type: integer, format: int64}
                  schedIdleSaverWmark: {type: integer, format: int64}
                  schedFeatures:
                    type: object
                    additionalProperties: {type: boolean}
                  totalNetworkBandwidth:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    x-kubernetes-int-or-string: true
              hostApplications:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    priority: {type: string}
                    qos: {type: string}
                    cgroupPath:
                      type: object
                      properties:
                        base: {type: string}
                        parentDir: {type: string}
                        relativePath: {type: string}
                    strategy: {type: object}
              extensions: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object}
