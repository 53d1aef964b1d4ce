{{- /* Helm renders this file first. */}}
{{- include "slackgate.checkBlanks" . -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "slackgate.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "slackgate.releaseLabels" . | nindent 4 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "slackgate.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: health
      {{- include "slackgate.container" . | nindent 6 }}
      args: [health, "http://{{ include "slackgate.fullname" . }}:{{ .Values.service.port }}"]
