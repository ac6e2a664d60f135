apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: sandboxed.v1.0.0
  annotations:
    description: Runs its one pod under gVisor.
    categories: Security
spec:
  displayName: Sandboxed
  version: 1.0.0
  description: |
    Its pod names the runtime class `gvisor`, so Chandler first installs a package that provides that.
  provider: {name: Chandler examples}
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
  install:
    strategy: deployment
    spec:
      deployments:
        - name: sandboxed
          spec:
            selector:
              matchLabels: {app.kubernetes.io/name: sandboxed}
            template:
              metadata:
                labels: {app.kubernetes.io/name: sandboxed}
              spec:
                runtimeClassName: gvisor
                automountServiceAccountToken: false
                terminationGracePeriodSeconds: 5
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 65532
                  seccompProfile: {type: RuntimeDefault}
                containers:
                  - name: operator
                    image: registry.example/chandler/operator:1.0.0
                    command: [/operator, pause, 8760h]
                    resources:
                      requests: {cpu: 10m, memory: 32Mi}
                    securityContext:
                      allowPrivilegeEscalation: false
                      readOnlyRootFilesystem: true
                      capabilities: {drop: [ALL]}
