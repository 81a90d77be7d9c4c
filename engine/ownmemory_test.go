package engine_test

import (
	"context"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
)

// separateBackend is a foreign backend that says that its activations lie in memory of its own.
type separateBackend struct {
	foreignBackend
	traits device.Traits
}

func (b separateBackend) Traits() device.Traits { return b.traits }

func (b separateBackend) Open(ctx context.Context, settings device.Settings, room device.Room) (device.Device, error) {
	return b.foreignBackend.Open(ctx, settings, device.Room{Host: room.Own})
}

func (b separateBackend) Rehearsal(settings device.Settings) device.Device {
	return &separateRehearsal{Device: b.foreignBackend.Rehearsal(settings)}
}

type separateRehearsal struct {
	device.Device
	largest int
}

func (r *separateRehearsal) Tensor(rows, width int) device.Tensor {
	r.largest = max(r.largest, 4*rows*width)
	return r.Device.Tensor(rows, width)
}

func (r *separateRehearsal) Needs() (activations, workers int) { return 0, 0 }

func (r *separateRehearsal) OwnNeeds() (bytes, largestTensor int) {
	bytes, _ = r.Device.Needs()
	return bytes, r.largest
}

func jobOfSequences(t *testing.T, count, length int) stream.Job {
	job := stream.Job{Options: stream.Options{Threads: 1, Memory: 1 << 30}}
	for range count {
		job.Sequences = append(job.Sequences, stream.Sequence{Tokens: randomTokens(1, length), Scored: []int32{1}})
	}
	for _, name := range []string{"ref", "coder"} {
		network := openNetwork(t, modeltest.Oracle(t, "llama", name))
		job.Models = append(job.Models, stream.Model{Name: name, Network: network, Shared: network.Head.Rows})
	}
	return job
}

func TestWavesFitADevicesOwnMemory(t *testing.T) {
	const plenty, sequences = 1 << 30, 8
	job := jobOfSequences(t, sequences, 4096)
	plan := func(memory, tensorBytes int) (*stream.Plan, error) {
		job.Backend = separateBackend{traits: device.Traits{Memory: memory, TensorBytes: tensorBytes}}
		return job.Plan()
	}
	wantWaves := func(memory, tensorBytes, want int) {
		t.Helper()
		p, err := plan(memory, tensorBytes)
		evalstest.Must(t, err)
		if p.Waves() != want {
			t.Errorf("%d bytes, and %d for a tensor: got %d waves, want %d", memory, tensorBytes, p.Waves(), want)
		}
	}
	wantWaves(plenty, plenty, 1) // where the CPU would stop at 8192 tokens

	_, err := plan(1, plenty)
	if err == nil {
		t.Fatal("one byte was enough")
	}
	evalstest.Contains(t, err.Error(), "4096 tokens needs --gpu-memory")
	needed, err := strconv.Atoi(regexp.MustCompile(`--gpu-memory (\d+)M`).FindStringSubmatch(err.Error())[1])
	evalstest.Must(t, err)
	wantWaves(needed<<20, plenty, sequences)
	if _, err := plan((needed-1)<<20, plenty); err == nil {
		t.Errorf("less than the %d MiB that it asks for was enough", needed)
	}

	rehearsal := job.Rehearsal()
	job.Rehearse(rehearsal)
	_, whole := rehearsal.OwnNeeds()
	wantWaves(plenty, whole/2, 2)
	if _, err = plan(plenty, whole/sequences-1); err == nil {
		t.Fatal("a tensor may be larger than the device allows")
	}
	evalstest.Contains(t, err.Error(), "in one piece", "--ctx")
}

func TestWhatOneBackendSavedServesNoOther(t *testing.T) {
	for _, saved := range []string{"progress", "cache"} {
		job, folder := jobOfSequences(t, 1, 8), t.TempDir()
		computesRef := func(identity string) bool {
			traits := device.Traits{Identity: identity, Memory: 1 << 30, TensorBytes: 1 << 30}
			backend := separateBackend{foreignBackend{}, traits}
			job.Backend = backend
			if saved == "cache" {
				job.RefCache = &stream.RefCache{Dir: folder, Layers: true}
			} else {
				job.Store = &saving.Store{Share: 1}
				job.Store.Open(folder)
			}
			plan, err := job.Plan()
			evalstest.Must(t, err)
			_, err = plan.Run(t.Context())
			evalstest.Must(t, err)
			if saved == "cache" {
				return !backend.foreignBackend["Upload"]
			}
			return backend.foreignBackend["Project"]
		}
		first, same, other := computesRef("one"), computesRef("one"), computesRef("other")
		if !first || same || !other {
			t.Errorf("%s: the ref runs at first: %v; again: %v; on another backend: %v", saved, first, same, other)
		}
	}
}

// laggingBackend has devices that, like a GPU's, return from AddExperts before that work has taken its time.
type laggingBackend struct{ cpu.Backend }

const expertsLag = 20 * time.Millisecond

func (b laggingBackend) Open(ctx context.Context, settings device.Settings, room device.Room) (device.Device, error) {
	dev, err := b.Backend.Open(ctx, settings, room)
	return &laggingDevice{Device: dev}, err
}

type laggingDevice struct {
	device.Device
	owed time.Duration
}

func (d *laggingDevice) AddExperts(sums, input device.Tensor, experts device.Experts) {
	d.Device.AddExperts(sums, input, experts)
	d.owed += expertsLag
}

func (d *laggingDevice) Finish() {
	time.Sleep(d.owed)
	d.owed = 0
}

func TestALayersTimeIncludesWhatADeviceHadQueued(t *testing.T) {
	settings := evalstest.Brief(t, "demo", "quant:Q4_0")
	settings.Backend = laggingBackend{}
	const models = 2
	for _, layer := range evalstest.KLD(t, settings).Document.KLD.Layers {
		if least := models * expertsLag.Seconds(); layer.MoESeconds < least {
			t.Errorf("the experts of layer %d took %v s, want at least %v", layer.Layer, layer.MoESeconds, least)
		}
	}
}
