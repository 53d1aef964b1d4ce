{{- if .Values.httpRoute.enabled -}}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "slackgate.metadata" (dict "root" . "annotations" .Values.httpRoute.annotations) }}
spec:
  parentRefs: {{- toYaml .Values.httpRoute.parentRefs | nindent 4 }}
  {{- with .Values.httpRoute.hostnames }}
  hostnames: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    - matches:
        {{- range include "slackgate.paths" . | fromJsonArray }}
        - path: {type: Exact, value: {{ quote . }}}
        {{- end }}
      backendRefs:
        - name: {{ include "slackgate.fullname" . }}
          port: {{ .Values.service.port }}
{{- end }}
