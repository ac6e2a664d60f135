properties:
  - type: olm.package
    value: {packageName: gvisor-nodes, version: 1.0.0}
  - type: olm.csv.metadata
    value:
      displayName: gVisor, with its installer
      provider: {name: Chandler examples}
      keywords: [runtime class, sandbox, runsc]
      annotations:
        description: Installs gVisor on containerd nodes, and provides its runtime class.
        categories: Application Runtime, Security
      description: |
        Installs **gVisor** on each Linux node, adds the handler `runsc` to containerd's configuration,
        and restarts containerd. Uninstalling takes all of that away again.

        Give a pod `runtimeClassName: gvisor` to use it. To change the installer's settings, set them
        in the Subscription's `spec.config.env`, or in a ConfigMap named `gvisor-settings`.
