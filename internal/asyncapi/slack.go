package asyncapi

import "github.com/invopop/jsonschema"

// SlackPayloads are Slack's requests as routes and sinks see them. They require
// little, since Slack leaves out much in shared channels and organisations.
func SlackPayloads() []Payload {
	return []Payload{slackEvent(), slackRateLimit(), slackCommand(), slackInteraction()}
}

const (
	eventCallback  = "event_callback"
	appRateLimited = "app_rate_limited"
)

func slackEvent() Payload {
	installation := object("",
		optional("enterprise_id", ofTypes("", "string", "null")),
		optional("team_id", ofTypes("", "string", "null")),
		optional("user_id", text("")),
		optional("is_bot", ofTypes("", "boolean")),
		optional("is_enterprise_install", ofTypes("", "boolean")),
	)
	return Payload{"SlackEvent", object("The envelope of the Events API, as Slack sent it but for its token.",
		required("type", oneOfTexts("", eventCallback)),
		optional("event_id", text("Unique among all of Slack's events.")),
		optional("event_time", ofTypes("In seconds since 1970.", "integer")),
		optional("api_app_id", text("")),
		optional("team_id", ofTypes("In a shared channel, this can be the other party's.", "string", "null")),
		optional("enterprise_id", ofTypes("", "string", "null")),
		optional("is_ext_shared_channel", ofTypes("", "boolean")),
		optional("authorizations", &jsonschema.Schema{Type: "array", Items: installation, Description: "The installation that the event is for."}),
		required("event", object("Its other fields depend on its type.",
			required("type", text("Such as message or app_mention.")),
			optional("subtype", ofTypes("", "string", "null")),
			optional("channel", ofTypes("An id, or for some types the whole channel.", "string", "object", "null")),
			optional("user", ofTypes("An id, or for some types the whole user.", "string", "object", "null")),
		)),
	)}
}

func slackRateLimit() Payload {
	return Payload{"SlackRateLimit", object("Slack's notice that it is dropping events.",
		required("type", oneOfTexts("", appRateLimited)),
		optional("api_app_id", text("")),
		optional("team_id", text("")),
		optional("minute_rate_limited", ofTypes("The minute's start, in seconds since 1970.", "integer")),
	)}
}

func slackCommand() Payload {
	fields := []property{required("command", text("Such as /deploy."))}
	for _, name := range []string{"text", "api_app_id", "team_id", "channel_id", "user_id", "response_url", "trigger_id"} {
		fields = append(fields, optional(name, text("")))
	}
	return Payload{"SlackCommand", object("A slash command: the fields of its form, but for its token.", fields...)}
}

func slackInteraction() Payload {
	kind := text("Such as block_actions, shortcut or view_submission.")
	kind.Not = oneOfTexts("", eventCallback, appRateLimited)
	return Payload{"SlackInteraction", object("The use of a button, menu, shortcut or modal: its form's payload, but for its token.",
		required("type", kind),
		optional("user", ofTypes("", "object")),
		optional("team", ofTypes("", "object", "null")),
		optional("channel", ofTypes("", "object", "null")),
	)}
}

func slackInteractionForm() Payload {
	return Payload{"SlackInteractionForm", object("The use of a button, menu, shortcut or modal.",
		required("payload", &jsonschema.Schema{Type: "string", ContentMediaType: "application/json"}),
	)}
}
