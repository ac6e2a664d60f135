properties:
  - type: olm.package
    value: {packageName: gvisor, version: 1.0.0}
  - type: olm.csv.metadata
    value:
      displayName: gVisor
      provider: {name: Chandler examples}
      keywords: [runtime class, sandbox, runsc]
      annotations:
        description: Sandboxes each pod behind a kernel that runs in user space.
        categories: Application Runtime, Security
      description: |
        A runtime class for **gVisor**, which answers a pod's system calls in user
        space and so keeps untrusted code away from the node's kernel.

        Give a pod `runtimeClassName: gvisor` to use it. Such pods go to nodes labelled
        `examples.chandler.dev/gvisor=true`, whose container runtime needs the handler `runsc`.
