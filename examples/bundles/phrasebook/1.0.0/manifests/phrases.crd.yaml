apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: phrases.examples.chandler.dev
spec:
  group: examples.chandler.dev
  scope: Namespaced
  names: {kind: Phrase, listKind: PhraseList, plural: phrases, singular: phrase}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [text]
              properties:
                text:
                  description: The words, with {name} for whoever is greeted.
                  type: string
            status:
              type: object
              properties:
                sample:
                  description: The phrase as it greets the world.
                  type: string
