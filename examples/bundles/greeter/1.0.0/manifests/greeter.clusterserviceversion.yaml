apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: greeter.v1.0.0
  annotations:
    description: Turns each Greeting into a small web server that says hello.
    categories: Developer Tools
    capabilities: Seamless Upgrades
    alm-examples: |
      [{"apiVersion": "examples.chandler.dev/v1", "kind": "Greeting", "metadata": {"name": "world"}, "spec": {"name": "world"}}]
spec:
  displayName: Greeter
  version: 1.0.0
  description: |
    Greeter turns each **Greeting** into a Deployment that says hello over HTTP.

    It has the parts that most operators have:

    - a custom resource, which it keeps reconciled;
    - a validating webhook, which refuses a Greeting whose Phrase does not exist;
    - a dependency, Phrasebook, which is installed first.
  keywords: [example, hello, webhook]
  provider: {name: Chandler examples}
  icon:
    - mediatype: image/svg+xml
      base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTQiIGZpbGw9IiNlODU5MGMiLz48ZyBmaWxsPSJub25lIiBzdHJva2U9IiNmZmYiIHN0cm9rZS13aWR0aD0iNCIgc3Ryb2tlLWxpbmVjYXA9InJvdW5kIiBzdHJva2UtbGluZWpvaW49InJvdW5kIj48cGF0aCBkPSJNMTQgMTdoMzZ2MjRIMzFsLTEwIDl2LTloLTd6Ii8+PHBhdGggZD0iTTI0IDI4cTggNyAxNiAwIi8+PC9nPjwvc3ZnPgo=
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - name: greetings.examples.chandler.dev
        version: v1
        kind: Greeting
        displayName: Greeting
        description: A web server that greets somebody.
  webhookdefinitions:
    - type: ValidatingAdmissionWebhook
      generateName: greetings.examples.chandler.dev
      deploymentName: greeter
      containerPort: 443
      targetPort: 9443
      webhookPath: /validate-greeting
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Fail
      rules:
        - {apiGroups: [examples.chandler.dev], apiVersions: [v1], resources: [greetings], operations: [CREATE, UPDATE]}
  relatedImages:
    - {name: operator, image: "registry.example/chandler/operator:1.0.0"}
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: greeter
          rules:
            - {apiGroups: [examples.chandler.dev], resources: [greetings, phrases], verbs: [get, list, watch]}
            - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}
      deployments:
        - name: greeter
          spec:
            replicas: 1
            # The new pod is ready before the old one stops, so the webhook always answers.
            strategy:
              type: RollingUpdate
              rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
            selector:
              matchLabels: {app.kubernetes.io/name: greeter}
            template:
              metadata:
                labels: {app.kubernetes.io/name: greeter}
              spec:
                serviceAccountName: greeter
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 65532
                  seccompProfile: {type: RuntimeDefault}
                containers:
                  - name: operator
                    image: registry.example/chandler/operator:1.0.0
                    command: [/operator, greeter]
                    env:
                      - name: WATCH_NAMESPACE
                        valueFrom:
                          fieldRef: {fieldPath: "metadata.annotations['olm.targetNamespaces']"}
                      - name: RELATED_IMAGE_OPERATOR
                        value: registry.example/chandler/operator:1.0.0
                    ports:
                      - {name: webhook, containerPort: 9443}
                    readinessProbe:
                      httpGet: {scheme: HTTPS, port: webhook, path: /readyz}
                      periodSeconds: 1
                    resources:
                      requests: {cpu: 10m, memory: 32Mi}
                    securityContext:
                      allowPrivilegeEscalation: false
                      readOnlyRootFilesystem: true
                      capabilities: {drop: [ALL]}
