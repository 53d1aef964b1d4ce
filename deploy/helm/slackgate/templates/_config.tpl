{{/* The text of slackgate.yaml. */}}
{{- define "slackgate.config" -}}
{{- with .Values.config }}{{ kindIs "string" . | ternary . (toYaml .) }}{{ end }}
{{- end }}

{{/* The files of /etc/slackgate, as a JSON map from path to base64, which keeps bytes that are not UTF-8. */}}
{{- define "slackgate.files" -}}
{{- $files := dict }}
{{- range $path, $text := .Values.files }}{{ $_ := set $files $path (b64enc $text) }}{{ end }}
{{- with include "slackgate.config" . }}{{ $_ := set $files "slackgate.yaml" (b64enc .) }}{{ end }}
{{- toJson $files }}
{{- end }}

{{/* A Secret's key cannot hold a slash. */}}
{{- define "slackgate.fileKey" -}}
{{ replace "/" ".-." . }}
{{- end }}

{{/* The paths on which the gateway takes Slack's requests, as a JSON list. */}}
{{- define "slackgate.paths" -}}
{{- $usual := list "/slack/events" }}
{{- $written := list }}
{{- with (include "slackgate.config" . | fromYaml).sources }}
  {{- range . }}
    {{- if eq (toString (.).type) "slack" }}
      {{- $written = concat $written (.path | default $usual | toStrings) }}
    {{- end }}
  {{- end }}
{{- else }}
  {{- $written = .Values.slack.paths | default $usual }}
{{- end }}
{{- $paths := list }}
{{- range $written }}{{ $paths = append $paths (clean .) }}{{ end }}
{{- $paths | uniq | toJson }}
{{- end }}

{{- define "slackgate.ingressHosts" -}}
{{- $hosts := list }}
{{- range .Values.ingress.hosts }}
  {{- if kindIs "string" . }}{{ $hosts = append $hosts . }}{{ else }}{{ $hosts = append $hosts .host }}{{ end }}
{{- end }}
{{- toJson $hosts }}
{{- end }}

{{/* The hosts of the ways in that are turned on, as a JSON list. */}}
{{- define "slackgate.hosts" -}}
{{- $hosts := list }}
{{- if .Values.ingress.enabled }}{{ $hosts = include "slackgate.ingressHosts" . | fromJsonArray }}{{ end }}
{{- if .Values.httpRoute.enabled }}{{ $hosts = concat $hosts (.Values.httpRoute.hostnames | default list) }}{{ end }}
{{- toJson $hosts }}
{{- end }}

{{/* Empty if it is unknown, or if the config has its own. A wildcard is no address. */}}
{{- define "slackgate.publicURL" -}}
{{- $hosts := list }}
{{- range include "slackgate.hosts" . | fromJsonArray }}
  {{- if not (hasPrefix "*" .) }}{{ $hosts = append $hosts . }}{{ end }}
{{- end }}
{{- if .Values.publicURL }}
  {{- .Values.publicURL }}
{{- else if and $hosts (not (include "slackgate.config" . | fromYaml).public_url) }}
  {{- print "https://" (first $hosts) }}
{{- end }}
{{- end }}
