# Tell the people on call when a job fails, and again when it has recovered.
monitor:
  interval: ${env:CHECK_EVERY:-60s}
  cluster_id: production

sources:
  slack:
    type: slack
    signing_secrets: ["${env:SLACK_SIGNING_SECRET}"]
    expect_every: 12h

sinks:
  orders:
    type: webhook
    url: ${env:ORDERS_URL:-http://localhost:4000/events}

  mail:
    type: email
    host: ${env:SMTP_HOST:-localhost}
    port: ${env:SMTP_PORT:-587}
    username: ${env:SMTP_USER:-}
    password: ${env:SMTP_PASSWORD:-}
    ca_file: ${env:SMTP_CA_FILE:-}
    from: slackgate@example.com
    to: [oncall@example.com]
    subject: "[${clusterId}] ${jobName} is ${jobStatus}"
    text: |
      ${jobStatusDescription}

      Job: ${jobId}
      Last error: ${lastException}

  pager:
    type: webhook
    url: ${env:PAGER_URL:-http://localhost:4001/page}
    body: |
      {
        "incident": "${clusterId}/${jobId}",
        "action": "${jobStatus == 'RUNNING' ? 'resolve' : 'trigger'}",
        "summary": "${jobName} is ${jobStatus}",
        "error": "${lastException}"
      }

  # mail is in both groups, and still gets each alert once.
  oncall: {type: group, sinks: [pager, mail]}
  everyone: {type: group, sinks: [oncall, mail]}

routes:
  events: {from: slack, to: orders}
  trouble: {from: alerts, to: everyone}
