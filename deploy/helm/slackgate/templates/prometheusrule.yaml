{{- if .Values.prometheusRule.enabled }}
{{- $rules := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- /* Where the job's name is known, each selector gets it, so that two releases do not raise each other's alerts. */}}
{{- if .Values.serviceMonitor.enabled }}
  {{- $withJob := printf `${1}{job=%q,` (include "slackgate.job" .) }}
  {{- range $rules.groups }}
    {{- range .rules }}
      {{- $braced := regexReplaceAll `(slackgate_\w+)([^\w{]|$)` .expr "${1}{}${2}" }}
      {{- $_ := set . "expr" (regexReplaceAll `(\w)\{` $braced $withJob | replace ",}" "}") }}
    {{- end }}
  {{- end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "slackgate.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec: {{- toYaml $rules | nindent 2 }}
{{- end }}
