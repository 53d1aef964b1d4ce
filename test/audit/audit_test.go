package audit_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slackgate/slackgate/test/audit"
)

// soundRun draws what a correct gateway may do: keys interleaved anew, and events repeated later.
func soundRun(t *rapid.T) (acked, arrived []audit.Mark, repeats int) {
	keys := rapid.SliceOfN(rapid.SampledFrom([]string{"A", "B", "C"}), 4, 40).Draw(t, "keys")
	waiting := map[string][]audit.Mark{}
	for n, key := range keys {
		mark := audit.Mark{Key: key, N: n}
		acked, waiting[key] = append(acked, mark), append(waiting[key], mark)
	}
	for _, key := range rapid.Permutation(keys).Draw(t, "order of arrival") {
		arrived, waiting[key] = append(arrived, waiting[key][0]), waiting[key][1:]
		if rapid.Bool().Draw(t, "repeat") {
			arrived = append(arrived, rapid.SampledFrom(arrived).Draw(t, "repeated"))
			repeats++
		}
	}
	return acked, arrived, repeats
}

func without(marks []audit.Mark, unwanted audit.Mark) []audit.Mark {
	return slices.DeleteFunc(slices.Clone(marks), func(m audit.Mark) bool { return m == unwanted })
}

func TestASoundRunPassesAndItsRepeatsAreCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		acked, arrived, repeats := soundRun(t)
		if report := audit.Check(acked, arrived, nil); report.Err() != nil || report.Repeats != repeats {
			t.Fatalf("got %+v, want only %d repeats", report, repeats)
		}
	})
}

func TestAPlantedLossFailsUnlessItIsADeadLetter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		acked, arrived, _ := soundRun(t)
		victim := rapid.SampledFrom(acked).Draw(t, "victim")
		arrived = without(arrived, victim)
		if report := audit.Check(acked, arrived, nil); report.Err() == nil || !slices.Equal(report.Lost, []audit.Mark{victim}) {
			t.Fatalf("got %+v, want %v lost", report, victim)
		}
		if err := audit.Check(acked, arrived, []audit.Mark{victim}).Err(); err != nil {
			t.Fatalf("with the dead letter: %v", err)
		}
	})
}

func TestAPlantedReorderFails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		acked, arrived, _ := soundRun(t)
		var followed []audit.Mark
		for i, mark := range acked {
			if slices.ContainsFunc(acked[i+1:], func(later audit.Mark) bool { return later.Key == mark.Key }) {
				followed = append(followed, mark)
			}
		}
		victim := rapid.SampledFrom(followed).Draw(t, "victim")
		report := audit.Check(acked, append(without(arrived, victim), victim), nil)
		if report.Err() == nil || !slices.Equal(report.Reordered, []audit.Mark{victim}) {
			t.Fatalf("got %+v, want %v out of order", report, victim)
		}
	})
}

func TestATornOrInventedEventFails(t *testing.T) {
	acked := []audit.Mark{{Key: "C1", N: 1}}
	for _, stranger := range []string{`{"text":"Ev_C1_1`, `{"text":"Ev_C1_12_"}`} {
		arrived := audit.Marks([]string{`{"text":"Ev_C1_1_"}`, stranger})
		if report := audit.Check(acked, arrived, nil); report.Err() == nil || len(report.Unexpected) != 1 || len(report.Lost) != 0 {
			t.Errorf("%s: got %+v, want one unexpected event", stranger, report)
		}
	}
}
