{{- if .Values.ingress.enabled -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "slackgate.metadata" (dict "root" . "annotations" .Values.ingress.annotations) }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tls }}
  tls: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    {{- range include "slackgate.ingressHosts" . | fromJsonArray }}
    - host: {{ quote . }}
      http:
        paths:
          {{- range include "slackgate.paths" $ | fromJsonArray }}
          - path: {{ quote . }}
            pathType: Exact
            backend:
              service:
                name: {{ include "slackgate.fullname" $ }}
                port: {name: http}
          {{- end }}
    {{- end }}
{{- end }}
