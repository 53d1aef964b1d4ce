apiVersion: v1
kind: Service
{{ include "slackgate.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "slackgate.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
# The admin port has its own Service, so that no service.type can publish it.
apiVersion: v1
kind: Service
{{ include "slackgate.metadata" (dict "root" . "suffix" "-admin") }}
spec:
  clusterIP: None
  # A replica that is full or draining is the one to look at.
  publishNotReadyAddresses: true
  selector: {{- include "slackgate.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 3001, targetPort: admin}
