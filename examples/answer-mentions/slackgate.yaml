# Answers each mention of the app in its thread.
sources:
  slack:
    type: slack
    signing_secrets: ["${env:SLACK_SIGNING_SECRET}"]

sinks:
  reply:
    type: slack
    token: ${env:SLACK_BOT_TOKEN}
    api_url: ${env:SLACK_API_URL:-https://slack.com/api/}
    channel: ${meta.channel}
    thread_ts: ${meta.thread ?? meta.ts}  # a mention outside a thread starts one
    text: "Thanks, <@${meta.user}>. We have your question: ${question}"

routes:
  mentions:
    from: slack
    when: meta.type == "app_mention"
    fields:
      words: filter(split(event.text, " "), !(# startsWith "<@"))
      question: join(words, " ")
    to: reply
