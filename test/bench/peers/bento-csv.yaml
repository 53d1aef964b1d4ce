# Bento moving a CSV file to Kafka. Every cell stays text, and nothing is stored.
http: {enabled: false}
logger: {level: ERROR}
input:
  csv: {paths: [inbox/rows.csv], batch_count: 1000}
output:
  kafka_franz:
    seed_brokers: ["${SLACKGATE_KAFKA_BROKERS}"]
    topic: "${SLACKGATE_KAFKA_TOPIC}"
    compression: none
    max_in_flight: 8
