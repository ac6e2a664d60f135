{{/* What every container of the chart has. */}}
{{- define "signpost.container" -}}
name: main
image: {{ .Values.image }}:{{ .Chart.AppVersion }}
command: [/operator]
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}
