apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gvisor-installer
  annotations:
    chandler.dev/undo-command: '["/gvisor/install.sh", "undo"]'
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gvisor-installer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gvisor-installer}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: installer
          image: registry.example/chandler/gvisor-installer:1.0.0
          command: [/gvisor/install.sh]
          envFrom:
            - configMapRef: {name: gvisor-settings, optional: true}
          # The pod becomes ready only once the node is done.
          startupProbe:
            exec: {command: [test, -e, /tmp/done]}
            periodSeconds: 2
            failureThreshold: 150
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 5m, memory: 16Mi}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: node, mountPath: /host, mountPropagation: HostToContainer}
      volumes:
        - {name: node, hostPath: {path: /}}
