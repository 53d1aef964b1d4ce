# Bento with its disk buffer: the peer that, like slackgate, keeps an acked event across a crash.
http: {enabled: false}
logger: {level: ERROR}
input:
  http_server: {address: "${SLACKGATE_ADDR}", path: /slack/events}
buffer:
  sqlite: {path: buffer.db}
pipeline:
  processors:
    - mapping: |
        let ts = @"X-Slack-Request-Timestamp"
        let mac = ("v0:" + $ts + ":" + content().string()).hash("hmac_sha256", "${SLACK_SIGNING_SECRET}").encode("hex")
        meta key = json("event.channel")
        root = if "v0=" + $mac != @"X-Slack-Signature" || (timestamp_unix() - $ts.number()).abs() > 300 { deleted() } else { content() }
output:
  kafka_franz:
    seed_brokers: ["${SLACKGATE_KAFKA_BROKERS}"]
    topic: "${SLACKGATE_KAFKA_TOPIC}"
    key: ${! @key }
    compression: none
    max_in_flight: 8
