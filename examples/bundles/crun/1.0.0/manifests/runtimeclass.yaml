apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: crun
handler: crun
overhead:
  podFixed: {cpu: 10m, memory: 16Mi}
scheduling:
  nodeSelector:
    examples.chandler.dev/crun: "true"
