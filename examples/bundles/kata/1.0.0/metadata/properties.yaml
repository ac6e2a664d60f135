properties:
  - type: olm.package
    value: {packageName: kata, version: 1.0.0}
  - type: olm.csv.metadata
    value:
      displayName: Kata Containers
      provider: {name: Chandler examples}
      keywords: [runtime class, sandbox, virtual machine]
      annotations:
        description: Runs each pod in a lightweight virtual machine of its own.
        categories: Application Runtime, Security
      description: |
        A runtime class for **Kata Containers**, which gives each pod a virtual machine
        and a kernel of its own.

        Give a pod `runtimeClassName: kata` to use it. Such pods go to nodes labelled
        `examples.chandler.dev/kata=true`, whose container runtime needs the handler `kata`.
        They tolerate the taint `examples.chandler.dev/kata`, so those nodes can be kept for them.
