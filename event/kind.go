package event

import "slices"

var kindNames = []string{Data: "data", SlackEvent: "event", SlackCommand: "command", SlackInteraction: "interaction"}

func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return "unknown"
	}
	return kindNames[k]
}

// ParseKind is the inverse of Kind.String. An unknown name gives Data and false.
func ParseKind(name string) (Kind, bool) {
	i := slices.Index(kindNames, name)
	if i < 0 {
		return Data, false
	}
	return Kind(i), true
}
