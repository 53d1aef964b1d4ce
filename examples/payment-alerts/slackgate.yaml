# Posts the failed payments that need a person to Slack, and prints them.
sources:
  payments:
    type: kafka
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    topic: ${env:JSON_TOPIC:-transactions}
    format: json
    start: earliest
  # The same transactions as Avro. Keep the source that you need.
  payments_avro:
    type: kafka
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    topic: ${env:AVRO_TOPIC:-transactions-avro}
    format: avro
    schema_registry:
      url: ${env:SCHEMA_REGISTRY_URL:-http://localhost:8081}
    start: earliest

routes:
  needs_attention:
    from: [payments, payments_avro]
    when: >
      status == "failed"
      && (amount >= 100 || risk_score >= 80 || failure_code in ["suspected_fraud", "card_declined"])
    script_file: alert.ts
    to: [team, console]

sinks:
  # With no text or blocks of its own, the sink posts those that the script made.
  team:
    type: slack
    webhook_url: ${env:SLACK_WEBHOOK_URL}
  console:
    type: file
    path: "-"
