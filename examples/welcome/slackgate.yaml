# Greets each new member, whose details come packed into one string:
#   {"format": "signup", "message": "name=Ada Lovelace^^#|gender=female^^#|location=London, UK"}
sources:
  members:
    type: kafka
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    topic: ${env:TOPIC:-members}
    start: ${env:START:-2026-01-01T00:00:00Z}

routes:
  greet:
    from: members
    when: format == "signup"
    fields: # in order: each sees those before it
      parts: filter(split(message, "^^#|"), {# contains "="})
      details: fromPairs(map(parts, [trim(split(#, "=", 2)[0]), trim(split(#, "=", 2)[1])]))
      place: split(details.location, ",")
      city: trim(place[0])
      country: trim(place[-1])
      name: split(details.name, " ")[0]
      surname: trim(trimPrefix(details.name, name))
      pronoun: 'get({female: "her", male: "him"}, lower(details.gender ?? "")) ?? "them"'
    to: team

sinks:
  team:
    type: slack
    webhook_url: ${env:SLACK_WEBHOOK_URL}
    text: "${name} ${surname} has joined us from ${city}, ${country}. Say hello to ${pronoun}!"
