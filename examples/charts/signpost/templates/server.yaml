apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {signpost: {{ .Release.Name | quote }}}
  template:
    metadata:
      labels: {signpost: {{ .Release.Name | quote }}}
    spec:
      containers:
        - args: [say, {{ .Values.text | quote }}]
          {{- include "signpost.container" . | nindent 10 }}
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {signpost: {{ .Release.Name | quote }}}
  ports: [{port: 80, targetPort: 8080}]
