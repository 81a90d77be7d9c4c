//go:build gpu

package gpu

import (
	"embed"
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
)

//go:embed shaders/*.spv
var shaders embed.FS

// dispatch is one run of a shader.
type dispatch struct {
	shader string // shaders/NAME.comp
	// constants are its specialisation constants, by their ids. Each new list is compiled anew, which takes seconds.
	constants []int
	// wholeSubgroups is for cooperative matrices: see vulkan.Shader.
	wholeSubgroups bool

	groups [3]int // at most mostGroups along each axis; if any is 0, nothing runs
	// work estimates the multiply-adds, or vulkan.WorkPerByte for each byte moved. It should be within w.mostWork().
	work float64
	// tensors are its bindings, in order. The push constants are a View of each (see common.glsl), and then push,
	// which has ints, float32s and bools. Together they are at most 32 words.
	tensors []binding
	push    []any
}

// binding is a tensor, or any view of one, as a shader uses it. For the zero Tensor, a placeholder is bound.
type binding struct {
	device.Tensor
	writes bool
}

// reads is for a buffer that the shader marks readonly.
func reads(t device.Tensor) binding { return binding{t, false} }

// writes is for any other.
func writes(t device.Tensor) binding { return binding{t, true} }

// mostGroups is what every card allows along an axis.
const mostGroups = 65535

// linear lays out at least count workgroups, for a shader that numbers them by groupIndex().
func linear(count int) [3]int {
	rows := max(device.Pieces(count, mostGroups), 1)
	return [3]int{device.Pieces(count, rows), rows, 1}
}

// mostWork is the work that one dispatch may have without alarming the system's watchdog.
func (w *workspace) mostWork() float64 { return w.backend.gpu.MostWork() }

// run records a dispatch, after a barrier if it conflicts with earlier ones. It does nothing while the device is idle.
func (w *workspace) run(d dispatch) {
	if w.Idle() || slices.Contains(d.groups[:], 0) {
		return
	}
	pipeline, err := w.backend.pipeline(d)
	if err != nil {
		w.Fail(fmt.Errorf("cannot compile the shader %s: %w", d.shader, err))
		return
	}
	accesses, push := make([]vulkan.Access, len(d.tensors)), make([]uint32, 0, vulkan.PushWords)
	for index, tensor := range d.tensors {
		var start int
		accesses[index], start = w.bind(tensor)
		push = append(push, uint32(start), uint32(tensor.Stride))
	}
	for _, value := range d.push {
		push = append(push, bitsOf(value))
	}
	w.queue.Dispatch(pipeline, d.groups, d.work, push, accesses...)
	if err := w.queue.Err(); err != nil {
		w.Fail(fmt.Errorf("at the shader %s: %w", d.shader, err))
	}
}

// bind returns the range to bind for a tensor, and the number of words by which that starts before it. They are the
// same on every card, so a view that starts at a multiple of four words in its tensor does so in its binding too.
func (w *workspace) bind(b binding) (access vulkan.Access, start int) {
	if extent(b.Tensor) == 0 {
		access = vulkan.Access{Range: vulkan.Range{Buffer: w.placeholder, Size: alignment}, Writes: b.writes}
		if b.writes { // apart from those that are read, which then need no barrier
			access.Offset = alignment
		}
		return access, 0
	}
	access = vulkan.Access{Range: rangeOf(b.Tensor), Writes: b.writes}
	before := access.Offset % alignment
	access.Offset -= before
	access.Size += before
	return access, before / 4
}

func bitsOf(value any) uint32 {
	switch value := value.(type) {
	case int:
		return uint32(value)
	case float32:
		return math.Float32bits(value)
	case bool:
		if value {
			return 1
		}
		return 0
	}
	panic(fmt.Sprintf("gpu: a push constant cannot be a %T", value))
}

type pipelineKey struct{ shader, constants string }

// pipeline compiles a dispatch's shader when it is first needed.
func (c *card) pipeline(d dispatch) (*vulkan.Pipeline, error) {
	c.compiling.Lock()
	defer c.compiling.Unlock()
	key := pipelineKey{d.shader, fmt.Sprint(d.constants)}
	if known := c.pipelines[key]; known != nil {
		return known, nil
	}
	code, err := shaders.ReadFile("shaders/" + d.shader + ".spv")
	if err != nil {
		return nil, err
	}
	shader := vulkan.Shader{Code: code, Bindings: len(d.tensors), WholeSubgroups: d.wholeSubgroups}
	for _, constant := range d.constants {
		shader.Constants = append(shader.Constants, uint32(constant))
	}
	compiled, err := c.gpu.NewPipeline(shader)
	if err == nil {
		c.pipelines[key] = compiled
	}
	return compiled, err
}
