// Package forecast estimates how long a comparison will take. A rehearsal counts the work, and a moment's timing of
// the device and of the disk gives the price of each kind of it.
package forecast

import (
	"context"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/internal/machine"
)

// Run is a model that is compared with another of its shape and formats, with every token scored. The other
// is taken to be a common quant, which is far enough from it for 16 bits and too near for 8.
type Run struct {
	Network        *blocks.Network
	Files          []*container.File
	Tokens, Window int
	// Options has the threads and the memory. Its precision does not matter.
	Options stream.Options
}

// Forecast is a run's time. It leaves out any download.
type Forecast struct {
	Tokens  int     `json:"tokens"`
	Threads int     `json:"threads"`
	Seconds Seconds `json:"seconds"`
	// Waves is the number of times that the weights are read.
	Waves int `json:"waves"`
	// ReadingRate is 0 if the files are not on this machine. The times then hold for a disk that keeps up.
	ReadingRate    float64 `json:"reading_bytes_per_second,omitempty"`
	ReadingSeconds float64 `json:"reading_seconds,omitempty"`
}

// Seconds has a time for each precision.
type Seconds struct {
	Auto  float64 `json:"auto"`
	Fast  float64 `json:"fast"`
	Exact float64 `json:"exact"`
}

// Job returns the comparison of a network with itself on some windows, which hold no text.
func Job(network *blocks.Network, windows, window int, options stream.Options) *stream.Job {
	model := stream.Model{Network: network, Shared: network.Head.Rows}
	sequence := stream.Sequence{Tokens: make([]int32, window)}
	for position := 1; position < window; position++ {
		sequence.Scored = append(sequence.Scored, int32(position))
	}
	return &stream.Job{
		Models: []stream.Model{model, model}, Options: options,
		Sequences: slices.Repeat([]stream.Sequence{sequence}, windows),
	}
}

// Make takes a few seconds. If the run does not fit in its memory, the error is a *budget.Error.
func Make(ctx context.Context, run Run) (*Forecast, error) {
	run.Window = min(run.Window, run.Tokens)
	f := &Forecast{Tokens: run.Tokens, Threads: run.Options.Threads}
	var err error
	f.Waves, err = run.waves()
	if err != nil {
		return nil, err
	}
	f.ReadingRate, err = readingRate(ctx, run.Files)
	if err != nil {
		return nil, err
	}
	if f.ReadingRate > 0 {
		f.ReadingSeconds = run.bytesRead(f.Waves) / f.ReadingRate
	}

	// On a shared machine the speed comes and goes within seconds, so a run that is worth it is timed several times.
	const passes, worthRepeating = 4, 10 // seconds
	var sum Seconds
	done := 0.0
	for done == 0 || done < passes && sum.Auto/done > worthRepeating {
		own, err := run.computing(ctx, f.Waves)
		if err != nil {
			return nil, err
		}
		sum = Seconds{Auto: sum.Auto + own.Auto, Fast: sum.Fast + own.Fast, Exact: sum.Exact + own.Exact}
		done++
	}
	// The disk reads ahead while the device computes.
	whole := func(total float64) float64 { return max(total/done, f.ReadingSeconds) }
	f.Seconds = Seconds{Auto: whole(sum.Auto), Fast: whole(sum.Fast), Exact: whole(sum.Exact)}
	return f, nil
}

// computing times the device once at each precision, and returns what the run would take of it.
func (r Run) computing(ctx context.Context, waves int) (all Seconds, err error) {
	windows := float64(r.Tokens) / float64(r.Window)
	counted := count(Job(r.Network, 1, r.Window, r.Options))
	rounds := r.Tokens >= stream.LeastTokensForSixteenBits
	for _, precision := range []struct {
		seconds            *float64
		exact, sixteenBits bool
	}{
		{&all.Auto, true, rounds},
		{&all.Fast, false, rounds},
		{&all.Exact, true, false},
	} {
		options := r.Options
		options.Threads = min(options.Threads, machine.Cores())
		options.Exact, options.SixteenBits = precision.exact, precision.sixteenBits
		cost, err := price(ctx, options, counted)
		if err != nil {
			return all, err
		}
		*precision.seconds = windows*cost.perWindow + float64(waves)*cost.perWave
	}
	return all, nil
}

// waves plans the run's first million tokens, which stand for the rest.
func (r Run) waves() (int, error) {
	const mostPlanned = 1 << 20
	windows := device.Pieces(r.Tokens, r.Window)
	planned := min(windows, device.Pieces(mostPlanned, r.Window))
	rest := int64(windows - planned)
	omitted := stream.Size{Sequences: rest, Tokens: rest * int64(r.Window), Scored: rest * int64(r.Window-1)}
	plan, err := Job(r.Network, planned, r.Window, r.Options).PlanWith(omitted)
	if err != nil {
		return 0, err
	}
	return device.Pieces(plan.Waves()*windows, planned), nil
}

// bytesRead is what both models ask of the disk. If they fit in memory, later waves find them in the system's cache.
func (r Run) bytesRead(waves int) float64 {
	var bytes float64
	for _, file := range r.Files {
		bytes += 2 * float64(file.Size)
	}
	if bytes <= float64(r.Options.Memory) {
		return bytes
	}
	return bytes * float64(waves)
}
