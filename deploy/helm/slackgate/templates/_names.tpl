{{- define "slackgate.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* A StatefulSet's name may have 52 characters: its pods get a label with the name and a hash. */}}
{{- define "slackgate.fullname" -}}
{{- $name := include "slackgate.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "slackgate.releaseLabels" -}}
app.kubernetes.io/name: {{ include "slackgate.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The component keeps the test's pod out of the Services. */}}
{{- define "slackgate.selector" -}}
{{ include "slackgate.releaseLabels" . }}
app.kubernetes.io/component: gateway
{{- end }}

{{- define "slackgate.labels" -}}
{{ include "slackgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* An object's metadata. Takes root, and optionally name, suffix, labels and annotations. */}}
{{- define "slackgate.metadata" -}}
metadata:
  name: {{ .name | default (include "slackgate.fullname" .root) }}{{ .suffix }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge (include "slackgate.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "slackgate.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "slackgate.fullname" .) "default") }}
{{- end }}

{{/* The job label of this release's metrics. */}}
{{- define "slackgate.job" -}}
slackgate/{{ .Release.Namespace }}/{{ include "slackgate.fullname" . }}
{{- end }}
