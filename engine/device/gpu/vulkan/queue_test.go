//go:build gpu

package vulkan

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/moeval/moeval/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %q with %q", err, kind, phrase)
	}
}

// openQueue returns a queue with slots of 1 KiB, and a buffer of 64 KiB. Any finding, even of a leak, fails the test.
func openQueue(ctx context.Context, t *testing.T) (*Queue, *Buffer) {
	instance, err := Load()
	testenv.Need(t, "a Vulkan driver", err, ErrUnavailable)
	t.Cleanup(func() {
		instance.Close()
		for _, finding := range TakeFindings() {
			t.Error(finding)
		}
	})
	infos, err := instance.Devices()
	testenv.Need(t, "a Vulkan driver", err, ErrUnavailable)
	d, err := instance.Open(infos[0])
	must(t, err)
	t.Cleanup(d.Close)
	buffer, err := d.NewBuffer(1 << 16)
	must(t, err)
	t.Cleanup(buffer.Free)
	q, err := d.NewQueue(ctx, 1<<10)
	must(t, err)
	t.Cleanup(q.Close)
	return q, buffer
}

// failWith has one of the driver's functions do nothing but return a result.
func failWith(d *Device, function string, result int32) {
	d.addresses.Store(function, purego.NewCallback(func() uintptr { return uintptr(result) }))
}

func TestBytesComeBackThroughManySlots(t *testing.T) {
	q, buffer := openQueue(t.Context(), t)
	const size, unit = 30_000, 300
	want, got := make([]byte, size), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	q.Upload(Range{buffer, 4, size}, unit, func(offset int, piece []byte) {
		if offset%unit != 0 || len(piece)%unit != 0 {
			t.Errorf("a piece has %d bytes at %d", len(piece), offset)
		}
		copy(piece, want[offset:])
	})
	q.Copy(Range{buffer, 1 << 15, size}, Range{buffer, 4, size})
	q.Download(got, Range{buffer, 1 << 15, size})
	must(t, q.Finish())
	if !bytes.Equal(got, want) {
		t.Error("the bytes have changed")
	}
}

func TestOnlyConflictsGetBarriers(t *testing.T) {
	var h hazards
	one, other := new(Buffer), new(Buffer)
	for index, step := range []struct {
		Access
		barrier bool
	}{
		{Access{Range{one, 0, 8}, false}, false},
		{Access{Range{one, 4, 8}, false}, false},
		{Access{Range{one, 12, 4}, true}, false},
		{Access{Range{other, 0, 16}, true}, false},
		{Access{Range{one, 0, 1}, true}, true},    // after a read
		{Access{Range{one, 12, 4}, false}, false}, // behind that barrier
		{Access{Range{one, 0, 4}, true}, true},    // after a write
		{Access{Range{one, 3, 4}, false}, true},
	} {
		if got := h.note(step.Access); got != step.barrier {
			t.Errorf("step %d: a barrier is %v", index, got)
		}
	}
}

// A software driver gives right answers without barriers, so all other tests rely on the layer to miss them.
func TestValidationReportsALeftOutBarrier(t *testing.T) {
	if os.Getenv("VK_INSTANCE_LAYERS") == "" {
		testenv.Need(t, "the validation layer in VK_INSTANCE_LAYERS", os.ErrNotExist, os.ErrNotExist)
	}
	q, buffer := openQueue(t.Context(), t)
	code, err := os.ReadFile(filepath.Join("..", "shaders", "transfer.spv"))
	must(t, err)
	pipeline, err := q.device.NewPipeline(Shader{Code: code, Bindings: 3})
	must(t, err)
	defer pipeline.Free()
	for _, leftOut := range []bool{false, true} {
		// The second reads what the first writes. The layer lets two dispatches write one range.
		for _, offsets := range [][2]int{{0, 256}, {256, 0}} {
			written, read := Access{Range{buffer, offsets[0], 256}, true}, Access{Range{buffer, offsets[1], 256}, false}
			q.Dispatch(pipeline, [3]int{1, 1, 1}, 0, nil, written, read, read)
			if leftOut {
				q.hazards = hazards{}
			}
		}
		must(t, q.Finish())
		if found := strings.Join(TakeFindings(), "\n"); strings.Contains(found, "hazard") != leftOut {
			t.Errorf("with a barrier left out (%v), the findings are %q", leftOut, found)
		}
	}
}

func TestAMissingLoaderOrDriverNamesTheRemedy(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	_, err := load([]string{absent})
	wantError(t, err, ErrUnavailable, Remedy())
	t.Setenv("VK_DRIVER_FILES", absent+".json")
	_, err = Load()
	wantError(t, err, ErrUnavailable, Remedy())
}

func TestAFailedAllocationNamesTheRemedy(t *testing.T) {
	q, _ := openQueue(t.Context(), t)
	failWith(q.device, "vkAllocateMemory", -2)
	_, err := q.device.NewBuffer(3 << 20)
	wantError(t, err, ErrNoMemory, "3 MiB")
	_, err = q.device.NewQueue(t.Context(), 1<<10)
	wantError(t, err, ErrNoMemory, "--gpu-memory")
}

func TestALostDeviceEndsTheQueue(t *testing.T) {
	for _, function := range []string{"vkQueueSubmit", "vkWaitForFences"} {
		q, buffer := openQueue(t.Context(), t)
		failWith(q.device, function, -4)
		q.Download(make([]byte, 1<<16), Range{buffer, 0, 1 << 16})
		wantError(t, q.Finish(), ErrLost, "resumes")
		q.Upload(Range{buffer, 0, 4}, 4, func(int, []byte) { t.Error("a slot was filled after the error") })
	}
}

func TestCancellingEndsAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	q, buffer := openQueue(ctx, t)
	q.device.addresses.Store("vkWaitForFences", purego.NewCallback(func() uintptr {
		const timeout = 2
		cancel()
		return timeout
	}))
	q.Download(make([]byte, 4), Range{buffer, 0, 4})
	wantError(t, q.Finish(), context.Canceled, "")
}

func TestARangeOutsideItsBufferIsRefused(t *testing.T) {
	q, buffer := openQueue(t.Context(), t)
	q.Download(make([]byte, 8), Range{buffer, 1<<16 - 4, 8})
	if q.Finish() == nil {
		t.Error("got no error")
	}
}
