properties:
  - type: olm.package
    value: {packageName: bin-packing-scheduler, version: 1.0.0}
  - type: olm.csv.metadata
    value:
      displayName: Bin-packing Scheduler
      provider: {name: Chandler examples}
      keywords: [scheduler, bin packing, autoscaling]
      annotations:
        description: Fills the busiest nodes first, so that idle ones can be removed.
        categories: Scheduling
      description: |
        A second scheduler that places each pod on the **fullest node** with room for it.
        Other nodes stay empty, and an autoscaler can remove them.

        Give a pod `schedulerName: bin-packing` to use it. The default scheduler goes on
        placing every other pod.
