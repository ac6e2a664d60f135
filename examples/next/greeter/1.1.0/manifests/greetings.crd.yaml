apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greetings.examples.chandler.dev
spec:
  group: examples.chandler.dev
  scope: Namespaced
  names: {kind: Greeting, listKind: GreetingList, plural: greetings, singular: greeting}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [name]
              properties:
                name:
                  description: Who is greeted.
                  type: string
                  minLength: 1
                phrase:
                  description: The name of a Phrase in the same namespace. The default says hello in English.
                  type: string
                replicas:
                  description: How many pods serve the greeting. The default is one.
                  type: integer
                  format: int32
                  minimum: 0
