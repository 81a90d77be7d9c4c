//go:build gpu

package gpu

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
	"github.com/moeval/moeval/internal/budget"
)

// workspace implements device.Device, where its exported methods are described.
type workspace struct {
	backend  *Backend
	settings device.Settings
	queue    *vulkan.Queue // nil in a rehearsal
	// host is the CPU's device. It takes what falls back, and keeps the error and the idleness of both.
	host device.Device
	arena
	cache smallCache
	// placeholder is bound where a dispatch has no tensor.
	placeholder *vulkan.Buffer

	stages     []device.Stage // for each of the host's threads
	stageBytes int            // the most that any loop has announced for one
	// squares is as SumInputs left it.
	squares map[*device.Matrix]*device.Squares
	// talliedOnHost says that the last comparison of heads fell back.
	talliedOnHost bool
}

// Open implements device.Backend.
func (b *Backend) Open(ctx context.Context, settings device.Settings, room device.Room) (device.Device, error) {
	host, err := cpu.Backend{}.Open(ctx, settings, room)
	if err != nil {
		return nil, err
	}
	w := b.newWorkspace(settings, host)
	if err := w.reserve(ctx, room.Own); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Rehearsal implements device.Backend.
func (b *Backend) Rehearsal(settings device.Settings) device.Device {
	return b.newWorkspace(settings, cpu.Backend{}.Rehearsal(settings))
}

func (b *Backend) newWorkspace(settings device.Settings, host device.Device) *workspace {
	w := &workspace{backend: b, settings: settings, host: host, stages: make([]device.Stage, settings.Threads)}
	w.bufferBytes = b.tuning.BufferBytes
	return w
}

func (w *workspace) reserve(ctx context.Context, bytes int) (err error) {
	gpu, tuning := w.backend.gpu, w.backend.tuning
	if w.queue, err = gpu.NewQueue(ctx, tuning.SlotBytes); err != nil {
		return err
	}
	budget.AddOutside(int64(w.stagingBytes()))
	if w.placeholder, err = gpu.NewBuffer(2 * alignment); err != nil {
		return err
	}
	if w.cache.memory, err = gpu.NewBuffer(tuning.CacheBytes); err != nil {
		return err
	}
	return w.arena.reserve(gpu, bytes-w.fixedBytes())
}

// fixedBytes is the card's memory that is taken whatever the work.
func (w *workspace) fixedBytes() int { return w.backend.tuning.CacheBytes + 2*alignment }

func (w *workspace) Close() {
	if w.queue != nil {
		w.queue.Close()
		w.queue = nil
		budget.AddOutside(-int64(w.stagingBytes()))
	}
	w.freeBuffers()
	w.cache.memory.Free()
	w.placeholder.Free()
	w.host.Close()
}

func (w *workspace) Fail(err error) { w.host.Fail(err) }

func (w *workspace) Err() error { return w.host.Err() }

func (w *workspace) Idle() bool { return w.host.Idle() }

func (w *workspace) Skip(skipping bool) { w.host.Skip(skipping) }

func (w *workspace) Prefetch(matrices ...*device.Matrix) { w.host.Prefetch(matrices...) }

func (w *workspace) Needs() (activations, workers int) {
	activations, workers = w.host.Needs()
	return activations, workers + w.stageBytes*len(w.stages) + w.stagingBytes()
}

// stagingBytes is the host's memory that the driver maps for transfers.
func (w *workspace) stagingBytes() int { return vulkan.Slots * w.backend.tuning.SlotBytes }

func (w *workspace) OwnNeeds() (bytes, largestTensor int) { return w.peak + w.fixedBytes(), w.largest }

// expectStageBytes announces the host's memory that each thread of the next loop will use.
func (w *workspace) expectStageBytes(bytes int) { w.stageBytes = max(w.stageBytes, bytes) }

// each runs piece 0 to count-1 on the host's threads, until the device is idle. run may call Fail, and nothing else.
func (w *workspace) each(count int, run func(stage *device.Stage, piece int)) {
	var next atomic.Int64
	work := func(stage *device.Stage) {
		for piece := int(next.Add(1) - 1); piece < count && !w.Idle(); piece = int(next.Add(1) - 1) {
			run(stage, piece)
		}
	}
	var helpers sync.WaitGroup
	for thread := 1; thread < min(len(w.stages), count); thread++ {
		helpers.Go(func() { work(&w.stages[thread]) })
	}
	work(&w.stages[0])
	helpers.Wait()
}
