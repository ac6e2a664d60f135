apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: phrasebook.v1.0.0
  annotations:
    description: Keeps the phrases that Greeter speaks, in any language.
    categories: Developer Tools
    capabilities: Seamless Upgrades
    alm-examples: |
      [{"apiVersion": "examples.chandler.dev/v1", "kind": "Phrase", "metadata": {"name": "french"}, "spec": {"text": "Bonjour, {name} !"}}]
spec:
  displayName: Phrasebook
  version: 1.0.0
  description: |
    Phrasebook keeps ways to greet somebody. Each **Phrase** is a line such as
    `Bonjour, {name} !`, and its status shows a sample.

    Greeter depends on it, so a Subscription to Greeter brings it in.
  keywords: [example, dependency, languages]
  provider: {name: Chandler examples}
  icon:
    - mediatype: image/svg+xml
      base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTQiIGZpbGw9IiM3MDQ4ZTgiLz48ZyBmaWxsPSJub25lIiBzdHJva2U9IiNmZmYiIHN0cm9rZS13aWR0aD0iNCIgc3Ryb2tlLWxpbmVjYXA9InJvdW5kIiBzdHJva2UtbGluZWpvaW49InJvdW5kIj48cGF0aCBkPSJNMzIgMjBxLTgtNi0xOS00djI5cTExLTIgMTkgNCA4LTYgMTktNFYxNnEtMTEtMi0xOSA0djI5Ii8+PC9nPjwvc3ZnPgo=
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - name: phrases.examples.chandler.dev
        version: v1
        kind: Phrase
        displayName: Phrase
        description: One way to greet somebody.
  relatedImages:
    - {name: operator, image: "registry.example/chandler/operator:1.0.0"}
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: phrasebook
          rules:
            - {apiGroups: [examples.chandler.dev], resources: [phrases], verbs: [get, list, watch]}
            - {apiGroups: [examples.chandler.dev], resources: [phrases/status], verbs: [patch]}
      deployments:
        - name: phrasebook
          spec:
            replicas: 1
            selector:
              matchLabels: {app.kubernetes.io/name: phrasebook}
            template:
              metadata:
                labels: {app.kubernetes.io/name: phrasebook}
              spec:
                serviceAccountName: phrasebook
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 65532
                  seccompProfile: {type: RuntimeDefault}
                containers:
                  - name: operator
                    image: registry.example/chandler/operator:1.0.0
                    command: [/operator, phrasebook]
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
