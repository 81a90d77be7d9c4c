// Package budget holds a run to its --memory while its data are read, and finds the figure that the whole run needs.
//
// A reader asks before it keeps anything. If it is refused, it lets that part of the data go and reads on, and each
// later step still makes its plan. The run is then refused once, with a figure that is enough for every step.
package budget

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

const (
	// programBytes is the resident code, and the room for drawing one figure.
	programBytes = 60 << 20
	// Small data are read whatever the budget, in the room that the figures take later.
	freelyKept, freelyBorrowed = 2 << 20, 8 << 20
)

var libraryBytes atomic.Int64

// AddLibrary tells of the memory of a library that was loaded, such as a driver, or if bytes is negative, closed.
func AddLibrary(bytes int64) {
	libraryBytes.Add(bytes)
	AddOutside(bytes)
}

// Process estimates the memory that the process needs as it stands: the program, its libraries, and its heap with the
// room that the collector takes. It first returns what it can to the system.
func Process() int64 {
	runtime.GC() // pools are emptied by the second collection
	debug.FreeOSMemory()
	var statistics runtime.MemStats
	runtime.ReadMemStats(&statistics)
	return programBytes + libraryBytes.Load() + 2*int64(statistics.HeapAlloc)
}

// MakeRoom comes before a large allocation. The collector would free the garbage only after it, when both are resident.
func MakeRoom(bytes int64) {
	if bytes > freelyBorrowed {
		debug.FreeOSMemory()
	}
}

// Error says that a run does not fit in its memory.
type Error struct {
	Needed, Budget int64 // bytes
	// Needs says what takes the memory, as in "a sequence of 2048 tokens needs", and Advice what else would help.
	Needs, Advice string
}

func (e *Error) Error() string {
	const margin = 8 // MiB, for the start-up memory, which varies a little from run to run
	return fmt.Sprintf("%d MiB of memory is too little: %s --memory %dM, or %s",
		e.Budget>>20, e.Needs, e.Needed>>20+margin, e.Advice)
}

// Use is a purpose for which memory is borrowed. Its text is an Error's Needs.
type Use struct{ Needs, Advice string }

// Budget is one run's. It is for one goroutine. Nil has room for everything.
type Budget struct {
	limit int64
	// process is as it was last measured. kept is what has been kept since, and dropped all that was refused.
	process, kept, dropped int64
	// The most that was lent and asked for at one time, since the process was measured.
	lent, asked               map[Use]int64
	expected                  int64
	omittedRows, omittedBytes int64
	shortfall                 *Error // the largest
}

// New measures the process.
func New(limit int64) *Budget {
	b := &Budget{limit: limit}
	b.Reserved()
	return b
}

// None has room only for what is small. It measures nothing, so its figures mean nothing.
func None() *Budget { return &Budget{lent: map[Use]int64{}, asked: map[Use]int64{}} }

// Reserved measures the process again, and returns what it would take if nothing had been dropped. It ends all loans.
func (b *Budget) Reserved() int64 {
	if b == nil {
		return Process()
	}
	b.process, b.kept, b.lent, b.asked = Process(), 0, map[Use]int64{}, map[Use]int64{}
	return b.process + 2*b.dropped
}

// Keep reports whether some more bytes may stay in memory for the rest of the run. If not, the caller drops them.
func (b *Budget) Keep(bytes int64) bool {
	if b == nil {
		return true
	}
	fits := b.kept+bytes <= freelyKept || b.process+2*(b.kept+bytes)+sum(b.lent) <= b.limit
	if fits {
		b.kept += bytes
	} else {
		b.dropped += bytes
	}
	b.note()
	return fits
}

// Drop counts bytes that would have been kept, if what they come from had been read.
func (b *Budget) Drop(bytes int64) {
	if b != nil {
		b.dropped += bytes
		b.note()
	}
}

// Borrow reports whether some bytes may be used for a while, garbage included. A loan replaces the last one for the
// same use. If it is refused, the caller leaves that part of the data out.
func (b *Budget) Borrow(use Use, bytes int64) bool {
	if b == nil || bytes <= b.lent[use] {
		return true
	}
	fits := bytes <= freelyBorrowed || b.process+2*b.kept+sum(b.lent)-b.lent[use]+bytes <= b.limit
	if fits {
		b.lent[use] = bytes
	}
	b.asked[use] = max(b.asked[use], bytes)
	b.note()
	return fits
}

func sum(loans map[Use]int64) (bytes int64) {
	for _, loan := range loans {
		bytes += loan
	}
	return bytes
}

// note records a shortfall in reading, under the use that takes most.
func (b *Budget) note() {
	data := 2 * (b.kept + b.dropped)
	needed := b.process + data + sum(b.asked)
	if needed <= b.limit {
		return
	}
	largest, most := Use{"the data need", "take less of them with --limit"}, data
	for use, loan := range b.asked {
		if loan > most {
			largest, most = use, loan
		}
	}
	b.record(Error{Needed: needed, Budget: b.limit, Needs: largest.Needs, Advice: largest.Advice})
}

func (b *Budget) record(shortfall Error) {
	if b.shortfall == nil || shortfall.Needed > b.shortfall.Needed {
		b.shortfall = &shortfall
	}
}

// Expect adds to the figure of any refusal the memory that the run may come to need, such as for its responses.
// It is itself no reason to refuse.
func (b *Budget) Expect(bytes int64) {
	if b != nil {
		b.expected += bytes
	}
}

// Defer takes a plan's Error, so that the later steps can be planned too. It returns any other error.
func (b *Budget) Defer(err error) error {
	shortfall, is := errors.AsType[*Error](err)
	if !is || b == nil {
		return err
	}
	b.record(*shortfall)
	return nil
}

// Err returns the largest shortfall so far. A run must not start unless it is nil, since data may have been dropped.
func (b *Budget) Err() error {
	if b == nil || b.shortfall == nil {
		return nil
	}
	shortfall := *b.shortfall
	shortfall.Needed += b.expected
	return &shortfall
}

// Omit notes rows and bytes of text that were passed over, because Keep or Borrow refused them.
func (b *Budget) Omit(rows, bytes int64) {
	if b != nil {
		b.omittedRows, b.omittedBytes = b.omittedRows+rows, b.omittedBytes+bytes
	}
}

// Omitted returns the sums of what Omit was told.
func (b *Budget) Omitted() (rows, bytes int64) {
	if b == nil {
		return 0, 0
	}
	return b.omittedRows, b.omittedBytes
}
