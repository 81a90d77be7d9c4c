package budget

import (
	"errors"
	"io"
	"runtime/debug"
	"testing"
)

const mebibyte = 1 << 20

// withRoom has some MiB to spare beside a process of 100.
func withRoom(room int64) *Budget {
	b := None()
	b.process, b.limit = 100*mebibyte, (100+room)*mebibyte
	return b
}

func wantRefusal(t *testing.T, b *Budget, needed int64, needs string) {
	t.Helper()
	refusal, refused := errors.AsType[*Error](b.Err())
	if !refused || refusal.Needed != needed*mebibyte || refusal.Needs != needs {
		t.Errorf("got %v, want %s %d MiB", b.Err(), needs, needed)
	}
}

func TestWhatIsDroppedCountsInTheFigure(t *testing.T) {
	b := withRoom(50)
	if !b.Keep(25*mebibyte) || b.Err() != nil { // the collector takes as much again
		t.Fatalf("half of the room was refused: %v", b.Err())
	}
	if b.Keep(10*mebibyte) || b.Keep(5*mebibyte) {
		t.Error("more than half of the room was kept")
	}
	wantRefusal(t, b, 100+2*40, "the data need")
}

func TestALoanReplacesTheLastForItsUse(t *testing.T) {
	b, row, page := withRoom(50), Use{Needs: "a row needs"}, Use{Needs: "a page needs"}
	if !b.Borrow(row, 30*mebibyte) || !b.Borrow(row, 40*mebibyte) || b.Err() != nil {
		t.Fatalf("two loans for one use were added up: %v", b.Err())
	}
	if b.Borrow(page, 20*mebibyte) {
		t.Error("loans for two uses were not added up")
	}
	wantRefusal(t, b, 160, row.Needs)
}

func TestTheLargestShortfallIsReported(t *testing.T) {
	b := withRoom(50)
	b.Expect(7 * mebibyte)
	if b.Err() != nil {
		t.Errorf("what is only expected was refused: %v", b.Err())
	}
	for needs, needed := range map[string]int64{"reading": 200, "the pass": 300, "drawing": 250} {
		if err := b.Defer(&Error{Needed: needed * mebibyte, Needs: needs}); err != nil {
			t.Error(err)
		}
	}
	if err := b.Defer(io.EOF); !errors.Is(err, io.EOF) {
		t.Errorf("another error became %v", err)
	}
	wantRefusal(t, b, 307, "the pass")
}

func TestTheHeapGivesWayToMappedMemory(t *testing.T) {
	before := debug.SetMemoryLimit(-1)
	lift := LimitHeap(500 * mebibyte)
	AddOutside(200 * mebibyte)
	mapped := debug.SetMemoryLimit(-1)
	AddOutside(-200 * mebibyte)
	unmapped := debug.SetMemoryLimit(-1)
	lift()
	if mapped != 300*mebibyte-codeBytes || unmapped != 500*mebibyte-codeBytes || debug.SetMemoryLimit(-1) != before {
		t.Errorf("the limit was %d, then %d, and is %d", mapped, unmapped, debug.SetMemoryLimit(-1))
	}
}
