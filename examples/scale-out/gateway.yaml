# The first tier. Run several behind a load balancer, each with its own data folder.
sources:
  slack:
    type: slack
    signing_secrets: ${env:SLACK_SIGNING_SECRET}

sinks:
  bus:
    type: kafka
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    topic: ${env:TOPIC:-slack.events}
    # The most consumers that can share the work.
    partitions: 12
