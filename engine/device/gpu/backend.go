//go:build gpu

// Package gpu is the device that runs on a graphics card, through Vulkan. Package cpu specifies every operation.
//
// Activations stay on the card, and weights cross to it as they are needed. An operation first takes its scratch, so
// that a rehearsal counts it. It then records dispatches (dispatch.go) and transfers (traffic.go), which do nothing
// while the device is idle, and which run in order without the host waiting. What the card lacks is handed to the CPU
// (fallback.go). Each family of operations has a file, which also registers the checks of its shaders (check.go).
package gpu

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
)

// allowSoftware is the variable of the environment that admits a driver which only imitates a GPU.
const allowSoftware = "MOEVAL_GPU_ALLOW_SOFTWARE"

// Options choose a GPU, and say how it is used.
type Options struct {
	Index  *int // among the system's devices; nil for the best
	Memory int  // the budget in bytes; 0 for a safe share of what is free
	Tuning
}

// Tuning lets tests take the paths that only other cards, or large models, would. Zeros are the defaults.
type Tuning struct {
	Scalar      bool // no cooperative matrices
	SlotBytes   int  // of each staging slot
	BandBytes   int  // of the weights that are decoded at a time
	BufferBytes int  // of each buffer that holds tensors; a multiple of 256
	CacheBytes  int  // for the small matrices that stay on the card; likewise
	// Spoil fills each new tensor with NaNs. A value that was never written then shows, whatever the memory held.
	Spoil bool
}

// Backend is an open GPU. It implements device.Backend.
type Backend struct {
	*card
	memory int
	tuning Tuning
	*counters
}

// card is what all the devices on one GPU share.
type card struct {
	instance *vulkan.Instance
	gpu      *vulkan.Device

	compiling sync.Mutex
	pipelines map[pipelineKey]*vulkan.Pipeline
}

// Open opens a GPU, and refuses it unless every shader agrees with the CPU. It must be closed.
func Open(ctx context.Context, options Options) (*Backend, error) {
	b, err := openUnchecked(options)
	if err != nil {
		return nil, err
	}
	if err := b.checkAll(ctx, checks); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func openUnchecked(options Options) (_ *Backend, err error) {
	instance, err := vulkan.Load()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			instance.Close()
		}
	}()
	infos, err := instance.Devices()
	if err != nil {
		return nil, err
	}
	info, err := choose(infos, options.Index)
	if err != nil {
		return nil, err
	}
	if lacking := shortcoming(info); lacking != "" && !info.TooOld {
		return nil, fmt.Errorf("%s lacks %s: update its driver, or leave out --gpu", info.Name, lacking)
	}
	memory, err := budgetFor(info.Kind, info.LocalHeap(), options.Memory)
	if err != nil && !info.TooOld {
		return nil, err
	}
	gpu, err := instance.Open(info)
	if err != nil {
		return nil, err
	}
	opened := &card{instance: instance, gpu: gpu, pipelines: map[pipelineKey]*vulkan.Pipeline{}}
	return (&Backend{card: opened, memory: memory}).tuned(options.Tuning), nil
}

// choose takes the device of an index, or else the best: a discrete one first, and of those the largest.
func choose(infos []vulkan.Info, index *int) (vulkan.Info, error) {
	merits := func(info vulkan.Info) []int {
		worstFirst := []vulkan.Kind{vulkan.Software, vulkan.Other, vulkan.Virtual, vulkan.Integrated, vulkan.Discrete}
		return []int{slices.Index(worstFirst, info.Kind), info.LocalHeap().Bytes}
	}
	chosen := slices.MaxFunc(infos, func(a, b vulkan.Info) int { return slices.Compare(merits(a), merits(b)) })
	if index != nil && (*index < 0 || *index >= len(infos)) {
		var names []string
		for number, info := range infos {
			names = append(names, fmt.Sprintf("%d is %s (%v)", number, info.Name, info.Kind))
		}
		return chosen, fmt.Errorf("there is no GPU %d: %s", *index, strings.Join(names, "; "))
	} else if index != nil {
		chosen = infos[*index]
	}
	if chosen.Kind == vulkan.Software && os.Getenv(allowSoftware) != "1" {
		return chosen, fmt.Errorf("%s only imitates a GPU, far more slowly than the CPU engine runs. "+
			"For a real one, %s. To test with this one, set %s=1", chosen.Name, vulkan.Remedy(), allowSoftware)
	}
	return chosen, nil
}

// shortcoming names something that the shaders need beyond Vulkan 1.2, and that a device lacks; "" if there is nothing.
// A driver need not notice a shader that exceeds its limits.
func shortcoming(info vulkan.Info) string {
	const sharedBytes, bindings = 32 << 10, 10 // of attention.comp and of delta.comp, which have the most
	switch {
	case info.SharedBytes < sharedBytes:
		return fmt.Sprintf("%d KiB of shared memory", sharedBytes>>10)
	case info.Bindings < bindings:
		return fmt.Sprintf("%d storage buffers for a shader", bindings)
	case !info.KeepsNaNs:
		return "arithmetic that keeps NaNs (shaderSignedZeroInfNanPreserveFloat32)"
	}
	return ""
}

// budgetFor returns the bytes to use of a device's memory.
func budgetFor(kind vulkan.Kind, heap vulkan.Heap, asked int) (int, error) {
	switch {
	case asked < 0 || asked > heap.Bytes:
		return 0, fmt.Errorf("--gpu-memory is %d MiB, and the GPU has %d MiB", asked>>20, heap.Bytes>>20)
	case asked > 0:
		return asked, nil
	case kind == vulkan.Discrete:
		return max(heap.Free/5*4, 1), nil // the driver and the desktop need some
	}
	return max(heap.Free/3, 1), nil // it is the host's memory, of which --memory takes half
}

// tuned returns a backend on the same card, with counters of its own. Only one of the two is to be closed.
func (b *Backend) tuned(t Tuning) *Backend {
	_, hasShape := productShape(&b.gpu.Info)
	t.Scalar = t.Scalar || !hasShape
	// Within 2 GiB, a shader can count a tensor's bytes in 32 bits.
	t.BufferBytes = cmp.Or(t.BufferBytes, min(b.gpu.AllocationBytes, 2<<30)/alignment*alignment)
	t.SlotBytes, t.CacheBytes = cmp.Or(t.SlotBytes, 32<<20), cmp.Or(t.CacheBytes, 64<<20)
	t.BandBytes = min(cmp.Or(t.BandBytes, 64<<20), t.BufferBytes)
	return &Backend{card: b.card, memory: b.memory, tuning: t, counters: newCounters()}
}

// Close comes after that of its devices. It is safe after any error.
func (b *Backend) Close() {
	if b.instance == nil {
		return
	}
	for _, pipeline := range b.pipelines {
		pipeline.Free()
	}
	b.gpu.Close()
	b.instance.Close()
	b.instance = nil
}

// Description names the GPU and its driver.
func (b *Backend) Description() string { return b.gpu.Name + ", " + strings.TrimSpace(b.gpu.Driver) }

// tensorBytes is the most that one tensor can have.
func (b *Backend) tensorBytes() int { return min(b.gpu.BindingBytes, b.tuning.BufferBytes) }

// Traits implements device.Backend.
func (b *Backend) Traits() device.Traits {
	return device.Traits{
		Identity: fmt.Sprintf("%s, %s, scalar %v", b.Description(), b.gpu.IDs, b.tuning.Scalar),
		Memory:   b.memory, TensorBytes: b.tensorBytes(),
		// The error of Q8_0 is 3e-5, and that of rounding both sides of a product to float16 about 1e-7.
		HasSixteenBits: !b.tuning.Scalar, LeastError: 2e-5,
	}
}
