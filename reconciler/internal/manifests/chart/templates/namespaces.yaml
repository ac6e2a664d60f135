{{- /* Helm needs the release's own namespace before it applies anything. */}}
{{- range $path, $_ := .Files.Glob "files/namespace-*.yaml" }}
{{- $namespace := $.Files.Get $path | fromYaml }}
{{- if and $.Values.createNamespaces (ne $namespace.metadata.name $.Release.Namespace) }}
---
{{ toYaml $namespace }}
{{- end }}
{{- end }}
