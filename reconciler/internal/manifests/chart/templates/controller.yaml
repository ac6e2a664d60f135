{{- /* The files are what chandler manifests prints. This lays the values over them. */}}
{{- $deployment := .Files.Get "files/deployment.yaml" | fromYaml }}
{{- $pod := $deployment.spec.template.spec }}
{{- $container := first $pod.containers }}

{{- $_ := set $deployment.spec "replicas" .Values.replicas }}
{{- $_ := set $pod "nodeSelector" (merge (dict) .Values.nodeSelector $pod.nodeSelector) }}
{{- $_ := set $pod "tolerations" .Values.tolerations }}
{{- $_ := set $pod "imagePullSecrets" .Values.imagePullSecrets }}
{{- with .Values.priorityClassName }}{{ $_ := set $pod "priorityClassName" . }}{{ end }}

{{- $_ := set $container "image" (required "set image to Chandler's" .Values.image) }}
{{- $_ := set $container "args" (concat $container.args .Values.extraArgs) }}
{{- $_ := set $container "env" (concat ($container.env | default list) .Values.extraEnv) }}
{{- with .Values.resources }}{{ $_ := set $container "resources" . }}{{ end }}

{{ .Files.Get "files/controller.yaml" }}
---
{{ toYaml $deployment }}
