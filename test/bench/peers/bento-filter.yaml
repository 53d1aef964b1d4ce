# Bento filtering a Kafka topic into a file, which it does not sync.
http: {enabled: false}
logger: {level: ERROR}
input:
  kafka_franz:
    seed_brokers: ["${BENCH_BROKERS}"]
    topics: [loans]
    consumer_group: bento
    start_from_oldest: true
    checkpoint_limit: 10000
    batching: {count: 1000, period: 10ms}
pipeline:
  processors:
    - mapping: root = if this.amount >= 5000 { content() } else { deleted() }
output:
  file: {path: out/events.jsonl, codec: lines}
