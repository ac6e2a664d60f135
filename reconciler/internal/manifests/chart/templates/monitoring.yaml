{{- if .Values.monitoring }}
{{ .Files.Get "files/monitoring.yaml" }}
{{- end }}
