package cpu

import (
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/moeval/moeval/engine/device"
)

// Trace is the loops of a run, in order, from which its time on more cores than there are can be projected.
type Trace struct {
	Loops []Loop
	end   time.Time // of the last loop
}

// Loop is pieces of work that workers claim in order, and that all end before the next loop starts.
type Loop struct {
	Name   string        // of the operation
	Serial time.Duration // since the last loop ended
	Pieces []time.Duration
}

func (t *Trace) record(count int, run func(piece int)) {
	loop := Loop{Pieces: make([]time.Duration, count)}
	if len(t.Loops) > 0 {
		loop.Serial = time.Since(t.end)
	}
	loop.Name = operationName()
	for piece := range loop.Pieces {
		start := time.Now()
		run(piece)
		loop.Pieces[piece] = time.Since(start)
	}
	t.Loops, t.end = append(t.Loops, loop), time.Now()
}

// touchMemory has the system hand out the activations' pages, in a loop of its own. Workers that run side by side share
// that cost. On one thread, all of it would fall on the first piece of some loop.
func (w *workspace) touchMemory() {
	const pieceBytes = 2 << 20
	w.each(device.Pieces(len(w.memory), pieceBytes), func(_ *thread, piece int) {
		clear(w.memory[piece*pieceBytes : min((piece+1)*pieceBytes, len(w.memory))])
	})
}

// operationName is that of the outermost function of this package among the callers.
func operationName() (name string) {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(path.Base(frame.Function), "cpu.") {
			return name
		}
		name = path.Ext(frame.Function)[1:]
	}
}
