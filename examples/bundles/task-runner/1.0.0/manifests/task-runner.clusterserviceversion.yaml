apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: task-runner.v1.0.0
  annotations:
    description: Runs short commands under crun, packed onto as few nodes as possible.
    categories: Application Runtime
    capabilities: Seamless Upgrades
    alm-examples: |
      [{"apiVersion": "examples.chandler.dev/v1", "kind": "Task", "metadata": {"name": "date"}, "spec": {"image": "busybox", "command": ["date"]}}]
spec:
  displayName: Task Runner
  version: 1.0.0
  description: |
    Task Runner runs each **Task** as a Job. Tasks are many and brief, so they start
    under crun and are packed onto as few nodes as possible.

    Its own pod names the runtime class `crun` and the scheduler `bin-packing`.
    Chandler reads that from the pod's spec, and installs both packages first,
    unless the cluster has them already.
  keywords: [example, jobs, runtime class, scheduler]
  provider: {name: Chandler examples}
  icon:
    - mediatype: image/svg+xml
      base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTQiIGZpbGw9IiMwYzg1OTkiLz48ZyBmaWxsPSJub25lIiBzdHJva2U9IiNmZmYiIHN0cm9rZS13aWR0aD0iNCIgc3Ryb2tlLWxpbmVjYXA9InJvdW5kIiBzdHJva2UtbGluZWpvaW49InJvdW5kIj48cmVjdCB4PSIxMiIgeT0iMTUiIHdpZHRoPSI0MCIgaGVpZ2h0PSIzNCIgcng9IjQiLz48cGF0aCBkPSJtMjEgMjYgNyA2LTcgNm0xMyAwaDkiLz48L2c+PC9zdmc+Cg==
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - name: tasks.examples.chandler.dev
        version: v1
        kind: Task
        displayName: Task
        description: A command to run once.
  relatedImages:
    - {name: operator, image: "registry.example/chandler/operator:1.0.0"}
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: task-runner
          rules:
            - {apiGroups: [examples.chandler.dev], resources: [tasks], verbs: [get, list, watch]}
            - {apiGroups: [batch], resources: [jobs], verbs: [create]}
      deployments:
        - name: task-runner
          spec:
            replicas: 1
            selector:
              matchLabels: {app.kubernetes.io/name: task-runner}
            template:
              metadata:
                labels: {app.kubernetes.io/name: task-runner}
              spec:
                serviceAccountName: task-runner
                runtimeClassName: crun
                schedulerName: bin-packing
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 65532
                  seccompProfile: {type: RuntimeDefault}
                containers:
                  - name: operator
                    image: registry.example/chandler/operator:1.0.0
                    command: [/operator, task-runner]
                    env:
                      - name: WATCH_NAMESPACE
                        valueFrom:
                          fieldRef: {fieldPath: "metadata.annotations['olm.targetNamespaces']"}
                    resources:
                      requests: {cpu: 10m, memory: 32Mi}
                    securityContext:
                      allowPrivilegeEscalation: false
                      readOnlyRootFilesystem: true
                      capabilities: {drop: [ALL]}
