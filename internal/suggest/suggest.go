// Package suggest guesses what a mistyped name was meant to be.
package suggest

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Names longer than this are not typing mistakes, and are slow to compare.
const maxNameLength = 64

// Closest returns the known name that a mistyped one most likely stands for.
func Closest(name string, known []string) (string, bool) {
	if len(name) > maxNameLength {
		return "", false
	}
	typed := fold(name)
	best, bestDistance := "", max(len(typed)/3, 2)+1
	for _, candidate := range known {
		folded := fold(candidate)
		distance := levenshtein.ComputeDistance(typed, folded)
		if distance < bestDistance && distance < max(len(typed), len(folded)) {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" && len(typed) >= 3 {
		// A part of the name, such as url for webhook_url.
		if i := slices.IndexFunc(known, func(k string) bool { return strings.Contains(fold(k), typed) }); i >= 0 {
			best = known[i]
		}
	}
	return best, best != ""
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(name string) string { return separators.Replace(strings.ToLower(name)) }
