{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
{{ include "slackgate.metadata" (dict "root" . "name" .Values.serviceAccount.name "annotations" .Values.serviceAccount.annotations) }}
automountServiceAccountToken: false
{{- end }}
