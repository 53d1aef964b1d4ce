# Archives chosen channels: every event as Slack sent it, and a transcript of what people wrote.
sources:
  slack:
    type: slack
    signing_secrets: ["${env:SLACK_SIGNING_SECRET}"]

sinks:
  archive:    {type: file, path: archive.jsonl}
  transcript: {type: file, path: transcript.jsonl}

routes:
  chosen:
    from: slack
    when: meta.channel in ["C0GENERAL", "C0INCIDENTS"]  # your channels' ids
    to: archive

  written:
    from: chosen
    when: meta.type == "message" && event.text != null && !meta.bot
    script: |
      function process(input: any, meta: any) {
        return {channel: meta.channel, ts: meta.ts, thread: meta.thread, user: meta.user, text: input.event.text};
      }
    to: transcript
