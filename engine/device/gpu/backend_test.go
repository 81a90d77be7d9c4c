//go:build gpu

package gpu

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
	"github.com/moeval/moeval/evals/evalstest"
)

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", phrases)
	}
	evalstest.Contains(t, err.Error(), phrases...)
}

func TestSelfChecks(t *testing.T) { passAll(t, checks...) }

func TestOpeningChecksEveryShader(t *testing.T) {
	backendFor(t, Tuning{})
	b, err := Open(t.Context(), Options{})
	evalstest.Must(t, err)
	defer b.Close()
	if b.Traffic().Bytes != (Traffic{}).Bytes || b.FellBack() != nil {
		t.Errorf("the checks count as the user's work: %v, %v", b.Traffic(), b.FellBack())
	}
	compiled := map[string]bool{}
	for key := range b.pipelines {
		compiled[key.shader] = true
	}
	files, err := shaders.ReadDir("shaders")
	evalstest.Must(t, err)
	for _, file := range files {
		code, err := shaders.ReadFile("shaders/" + file.Name())
		evalstest.Must(t, err)
		unusable := b.tuning.Scalar && strings.Contains(string(code), "SPV_KHR_cooperative_matrix")
		if !compiled[strings.TrimSuffix(file.Name(), ".spv")] && !unusable {
			t.Errorf("no check runs %s", file.Name())
		}
	}
}

func TestACheckRefusesWhatDiffers(t *testing.T) {
	nan := float32(math.NaN())
	for _, values := range [][2]float32{{1.01, 1}, {nan, 1}, {1, nan}, {0, float32(math.Inf(1))}} {
		differing := check{name: "Sample", tolerance: 1e-3, run: func(t *trial) {
			value := values[1]
			if _, onCard := t.Device.(*workspace); onCard {
				value = values[0]
			}
			t.keep(t.tensor(1, 2, []float32{1, value}))
		}}
		wantError(t, backendFor(t, cramped).checkAll(t.Context(), []check{differing}), "Sample wrongly", "value 1")
	}
	hidden := check{name: "Sample", run: func(t *trial) { t.AddToStreams(t.random(2, 10), t.random(2, 4), 2) }}
	wantError(t, backendFor(t, cramped).check(t.Context(), hidden), "left [AddToStreams] to the CPU")
}

func TestChoosingADevice(t *testing.T) {
	infos := []vulkan.Info{
		{Name: "soft", Kind: vulkan.Software}, {Name: "chip", Kind: vulkan.Integrated},
		{Name: "card", Kind: vulkan.Discrete},
	}
	t.Setenv(allowSoftware, "")
	for want, index := range map[string]*int{"card": nil, "chip": new(1)} {
		if got, err := choose(infos, index); got.Name != want || err != nil {
			t.Errorf("got %s and %v, want %s", got.Name, err, want)
		}
	}
	for _, index := range []int{-1, 3} {
		_, err := choose(infos, &index)
		wantError(t, err, "no GPU", "0 is soft (software); 1 is chip (integrated); 2 is card (discrete)")
	}
	_, err := choose(infos[:1], nil)
	wantError(t, err, "soft only imitates", vulkan.Remedy(), allowSoftware)
	_, err = choose(infos, new(0))
	wantError(t, err, "soft only imitates")
	t.Setenv(allowSoftware, "1")
	_, err = choose(infos[:1], nil)
	evalstest.Must(t, err)
}

func TestTheBudgetLeavesRoom(t *testing.T) {
	heap := vulkan.Heap{Bytes: 24 << 30, Free: 15 << 30}
	for kind, want := range map[vulkan.Kind]int{vulkan.Discrete: 12 << 30, vulkan.Integrated: 5 << 30} {
		if got, err := budgetFor(kind, heap, 0); got != want || err != nil {
			t.Errorf("%v: got %d and %v, want %d", kind, got, err, want)
		}
	}
	_, err := budgetFor(vulkan.Discrete, heap, 25<<30)
	wantError(t, err, "--gpu-memory", "has 24576 MiB")
}

func openDevice(ctx context.Context, t *testing.T, b *Backend, ownBytes int) *workspace {
	dev, err := b.Open(ctx, device.Settings{Threads: 2, Exact: true}, device.Room{Own: ownBytes})
	evalstest.Must(t, err)
	t.Cleanup(dev.Close)
	return dev.(*workspace)
}

func TestAnErrorLeavesTheDeviceIdleAndTheCardUsable(t *testing.T) {
	b := backendFor(t, cramped)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for want, cause := range map[error]func(*workspace){
		context.Canceled:   func(*workspace) { cancel() },
		vulkan.ErrNoMemory: func(w *workspace) { w.Zero(w.Tensor(1, b.gpu.AllocationBytes/4+1)) },
	} {
		own := t.Context()
		if errors.Is(want, context.Canceled) {
			own = ctx
		}
		w := openDevice(own, t, b, 1<<20)
		values := w.Tensor(100, 100)
		w.Upload(values, make([]float32, 100*100))
		cause(w)
		w.Map(values, device.Tanh, 1)
		if got := w.Download(values); len(got) != 100*100 || !w.Idle() || !errors.Is(w.Err(), want) {
			t.Errorf("got %d values and %v, want %v", len(got), w.Err(), want)
		}
	}
	passes(t, cramped, checks[0])
}

func TestLinearGroupsCoverTheirCount(t *testing.T) {
	for count, want := range map[int][3]int{0: {0, 1, 1}, 65535: {65535, 1, 1}, 65537: {32769, 2, 1}} {
		if got := linear(count); got != want {
			t.Errorf("%d: got %v, want %v", count, got, want)
		}
	}
}

func TestSixteenBitsNeedAUsableShape(t *testing.T) {
	shape := func(m, n, k int) vulkan.Shape { return vulkan.Shape{M: m, N: n, K: k} }
	for name, c := range map[string]struct {
		shapes                    []vulkan.Shape
		subgroupSize, invocations int
		want                      vulkan.Shape
	}{
		"NVIDIA":         {[]vulkan.Shape{shape(16, 8, 8), shape(16, 16, 16)}, 32, 1024, shape(16, 16, 16)},
		"Intel":          {[]vulkan.Shape{shape(1, 8, 16), shape(8, 8, 16)}, 32, 1024, shape(8, 8, 16)},
		"no shapes":      {nil, 32, 1024, vulkan.Shape{}},
		"none that fits": {[]vulkan.Shape{shape(64, 64, 16), shape(4, 4, 4)}, 32, 1024, vulkan.Shape{}},
		"wide subgroups": {[]vulkan.Shape{shape(16, 16, 16)}, 64, 128, vulkan.Shape{}},
	} {
		gpu := new(vulkan.Device)
		gpu.Shapes, gpu.SubgroupSize, gpu.Invocations = c.shapes, c.subgroupSize, c.invocations
		got, _ := productShape(&gpu.Info)
		traits := (&Backend{card: &card{gpu: gpu}}).tuned(Tuning{}).Traits()
		if got != c.want || traits.HasSixteenBits != (c.want != vulkan.Shape{}) {
			t.Errorf("%s: got %v and HasSixteenBits %v, want %v", name, got, traits.HasSixteenBits, c.want)
		}
	}
}

func TestWhatADeviceLacksIsNamed(t *testing.T) {
	for want, change := range map[string]func(*vulkan.Info){
		"shared memory":   func(info *vulkan.Info) { info.SharedBytes = 16 << 10 },
		"storage buffers": func(info *vulkan.Info) { info.Bindings = 8 },
		"NaNs":            func(info *vulkan.Info) { info.KeepsNaNs = false },
	} {
		info := backendFor(t, Tuning{}).gpu.Info
		change(&info)
		evalstest.Contains(t, shortcoming(info), want)
	}
}
