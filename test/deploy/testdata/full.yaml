# Turns on every part of the chart.
replicaCount: 3
image: {repository: registry.example.com/slackgate, tag: "1.2", pullPolicy: Always}
imagePullSecrets: [{name: registry}]
existingSecret: slack
secretEnv: {SALES_SECRET: private-sales-secret}
kafka:
  brokers: [kafka-0.example.com:9093, kafka-1.example.com:9093]
  topic: slack.${meta.type}
  tls: true
  sasl: {mechanism: scram-sha-512, username: gate, password: private-password}
webhook: {url: "https://example.com/private-path", sign: slack, secret: private-key}
config: |
  sources:
    support:
      type: slack
      path: [/slack/events, /slack/commands/]
      signing_secrets: ${env:SLACK_SIGNING_SECRET}
    sales: {type: slack, path: /sales, signing_secrets: "${env:SALES_SECRET}"}
  sinks:
    log: {type: file}
  routes:
    shout:
      from: [support, sales]
      fields:
        word: event.text
        loud: upper(word)
      script_file: scripts/shout.ts
      to: log
files:
  scripts/shout.ts: |
    function process(input: any) { return {said: input.loud + "!"} }
service: {type: LoadBalancer, port: 80, annotations: {example.com/internal: "true"}}
ingress:
  enabled: true
  className: nginx
  annotations: {cert-manager.io/cluster-issuer: public}
  hosts: [slack.example.com, {host: slack.example.org}]
  tls: [{secretName: slack-tls, hosts: [slack.example.com, slack.example.org]}]
httpRoute: {enabled: true, parentRefs: [{name: public, namespace: gateways}], hostnames: [slack.example.com]}
persistence: {size: 50Gi, storageClass: fast, annotations: {example.com/backup: daily}}
resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 1.5Gi}}
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
  egress: [{ports: [{port: 53, protocol: UDP}, {port: 443}, {port: 9093}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
serviceAccount: {name: gate, annotations: {example.com/role: gate}}
extraEnv: [{name: SLACKGATE_RETENTION, value: 72h}]
extraVolumes: [{name: inbox, emptyDir: {}}]
extraVolumeMounts: [{name: inbox, mountPath: /inbox}]
podAnnotations: {example.com/owner: platform}
podLabels: {team: platform}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: edge, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [edge]}]}]
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {team: platform}}}
priorityClassName: system-cluster-critical
