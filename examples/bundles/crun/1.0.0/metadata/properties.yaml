properties:
  - type: olm.package
    value: {packageName: crun, version: 1.0.0}
  - type: olm.csv.metadata
    value:
      displayName: crun
      provider: {name: Chandler examples}
      keywords: [runtime class, oci, containers]
      annotations:
        description: A small OCI runtime, written in C, for pods that must start quickly.
        categories: Application Runtime
      description: |
        A runtime class for **crun**, a small OCI runtime written in C.

        Give a pod `runtimeClassName: crun` to use it. Such pods go to nodes labelled
        `examples.chandler.dev/crun=true`, whose container runtime needs the handler `crun`.
