apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-notice
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - args: [pause, {{ .Values.notice | quote }}]
          {{- include "signpost.container" . | nindent 10 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-settle
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - args: [pause, 1s]
          {{- include "signpost.container" . | nindent 10 }}
