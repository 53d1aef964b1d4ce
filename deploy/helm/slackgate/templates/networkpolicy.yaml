{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "slackgate.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "slackgate.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: http}]
      {{- with $policy.from }}
      from:
        {{- toYaml . | nindent 8 }}
        # For helm test.
        - podSelector:
            matchLabels: {{- include "slackgate.releaseLabels" $ | nindent 14 }}
      {{- end }}
    {{- with $policy.adminFrom }}
    - ports: [{port: admin}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with $policy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
