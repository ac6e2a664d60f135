apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: ledger.v1.1.0
  annotations:
    description: A stand-in for an operator, which needs queue.
spec:
  displayName: Ledger
  version: 1.1.0
  replaces: ledger.v1.0.0
  description: It runs Kubernetes's pause image, which does nothing.
  provider: {name: Chandler examples}
  installModes:
    - {type: AllNamespaces, supported: true}
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: ledger
          rules:
            - {apiGroups: [""], resources: [configmaps], verbs: [get]}
            - {apiGroups: [""], resources: [secrets], verbs: [get]}
      deployments:
        - name: ledger
          spec:
            selector:
              matchLabels: {app.kubernetes.io/name: ledger}
            template:
              metadata:
                labels: {app.kubernetes.io/name: ledger}
              spec:
                serviceAccountName: ledger
                automountServiceAccountToken: false
                containers:
                  - name: operator
                    image: registry.k8s.io/pause:3.10
