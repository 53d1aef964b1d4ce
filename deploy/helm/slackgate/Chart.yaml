apiVersion: v2
name: slackgate
description: A gateway for Slack's Events API that stores every event, then delivers it
type: application
# A release sets both to its tag.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
home: https://github.com/slackgate/slackgate
keywords: [slack, kafka, webhook, gateway]
