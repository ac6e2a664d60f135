apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: queue.v1.0.0
  annotations:
    description: A stand-in for an operator, which ledger needs.
spec:
  displayName: Queue
  version: 1.0.0
  description: It runs Kubernetes's pause image, which does nothing.
  provider: {name: Chandler examples}
  installModes:
    - {type: AllNamespaces, supported: true}
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: queue
          rules:
            - {apiGroups: [""], resources: [configmaps], verbs: [get]}
      deployments:
        - name: queue
          spec:
            selector:
              matchLabels: {app.kubernetes.io/name: queue}
            template:
              metadata:
                labels: {app.kubernetes.io/name: queue}
              spec:
                serviceAccountName: queue
                automountServiceAccountToken: false
                containers:
                  - name: operator
                    image: registry.k8s.io/pause:3.9
