package journal

import "testing"

func TestReadersShareAChunkAndNeverGetAnother(t *testing.T) {
	j := inMemory(t)
	// Each is a chunk of its own, and some must share a slot.
	sent := numberedEvents(0, 2*len(j.copies.slots), 0).Events
	for i := range sent {
		mustAppend(t, j, &sent[i])
	}
	all, err := j.Read("slack", 0, j.Head(), 1<<20)
	check(t, err)
	if len(all) != len(sent) {
		t.Fatalf("read %d of %d events", len(all), len(sent))
	}
	for i, r := range all {
		if string(r.JSON) != string(sent[i].JSON) {
			t.Fatalf("event %d is %s, want %s", r.Seq, r.JSON, sent[i].JSON)
		}
	}
	if again, err := j.Get(j.Head()); err != nil || &again.JSON[0] != &all[len(all)-1].JSON[0] {
		t.Errorf("a second reader got a copy of its own, or the error %v", err)
	}
}
