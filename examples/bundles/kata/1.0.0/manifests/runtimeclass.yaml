apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata
handler: kata
overhead:
  podFixed: {cpu: 250m, memory: 160Mi}
scheduling:
  nodeSelector:
    examples.chandler.dev/kata: "true"
  tolerations:
    - {key: examples.chandler.dev/kata, operator: Exists, effect: NoSchedule}
