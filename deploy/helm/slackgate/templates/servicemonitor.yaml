{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "slackgate.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "slackgate.selector" . | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "slackgate.job" . | quote }}}
{{- end }}
