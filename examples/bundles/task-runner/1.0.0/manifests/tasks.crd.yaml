apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tasks.examples.chandler.dev
spec:
  group: examples.chandler.dev
  scope: Namespaced
  names: {kind: Task, listKind: TaskList, plural: tasks, singular: task}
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
              required: [image, command]
              properties:
                image:
                  description: The image that holds the command.
                  type: string
                command:
                  description: The command and its arguments.
                  type: array
                  items: {type: string}
