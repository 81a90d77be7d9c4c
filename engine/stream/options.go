package stream

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/saving"
)

// Options say how the engine runs, whether it scores or generates.
type Options struct {
	Backend device.Backend // nil for the CPU
	Threads int
	// Exact and SixteenBits are as in device.Settings. A Job's plan sets SixteenBits if its coders ask for that.
	Exact, SixteenBits bool
	// Memory is the budget in bytes, of which the process has already used Reserved.
	Memory, Reserved int64

	// The rest may be nil, and only a Job uses it.

	// Progress is told the share of the work that is done, and what comes next.
	Progress func(done float64, stage string)
	// Interim is told a comparison's figures so far, whenever they change.
	Interim func(Interim)
	// Store keeps what a later attempt needs in order to resume.
	Store *saving.Store
	// RefCache cannot serve a job that analyses layers, or whose ref has Caching.
	RefCache *RefCache
}

func (o Options) backend() device.Backend {
	if o.Backend == nil {
		return cpu.Backend{}
	}
	return o.Backend
}

func (o Options) traits() device.Traits { return o.backend().Traits() }

func (o Options) hasOwnMemory() bool { return o.traits().Memory > 0 }

func (o Options) settings() device.Settings {
	return device.Settings{Threads: o.Threads, Exact: o.Exact, SixteenBits: o.SixteenBits}
}

// OnHost returns options for the CPU, if these are for a device with memory of its own.
func (o Options) OnHost() Options {
	if o.hasOwnMemory() {
		o.Backend = nil
	}
	return o
}

// OpenDevice is OpenDeviceWith for a device that works in the host's memory.
func (o Options) OpenDevice(ctx context.Context, bytes int) (device.Device, error) {
	return o.OpenDeviceWith(ctx, device.Room{Host: bytes})
}

// OpenDeviceWith returns a device with room for activations. It must be closed.
func (o Options) OpenDeviceWith(ctx context.Context, room device.Room) (device.Device, error) {
	return o.backend().Open(ctx, o.settings(), room)
}

// Rehearsal returns a device that computes nothing, and counts the memory that OpenDevice's would take.
func (o Options) Rehearsal() device.Device {
	return o.backend().Rehearsal(o.settings())
}

// InParallel shares out the host's work on index 0 to count-1. worker is below Threads.
func (o Options) InParallel(count int, run func(worker, index int)) {
	var next atomic.Int64
	work := func(worker int) {
		for index := next.Add(1) - 1; index < int64(count); index = next.Add(1) - 1 {
			run(worker, int(index))
		}
	}
	var helpers sync.WaitGroup
	for worker := 1; worker < min(o.Threads, count); worker++ {
		helpers.Go(func() { work(worker) })
	}
	work(0)
	helpers.Wait()
}
