package engine_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
)

// The CPU's downloads are its own memory, so only another device shows whether saved layers are uploaded again.
func TestAWaveResumesOnADeviceThatCopies(t *testing.T) {
	job := stream.Job{Sequences: []stream.Sequence{{Tokens: randomTokens(1, 20), Scored: []int32{1, 10, 19}}}}
	for _, name := range []string{"ref", "coder"} {
		network := openNetwork(t, modeltest.Oracle(t, "qwen3_moe", name))
		job.Models = append(job.Models, stream.Model{Name: name, Network: network, Shared: network.Head.Rows})
	}
	job.Threads, job.Memory = 1, 1<<30
	plan, err := job.Plan()
	evalstest.Must(t, err)
	want, err := plan.Run(t.Context())
	evalstest.Must(t, err)

	backend := foreignBackend{}
	job.Backend, job.Store = backend, &saving.Store{Share: 1}
	job.Store.Open(t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job.Progress = func(done float64, _ string) {
		if done > 0 {
			cancel()
		}
	}
	plan, err = job.Plan()
	evalstest.Must(t, err)
	if _, err := plan.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("the first attempt ended with %v", err)
	}
	got, err := plan.Run(t.Context())
	evalstest.Must(t, err)
	if !backend["Upload"] {
		t.Error("no saved layer was read")
	}
	if !slices.Equal(got[0].Tokens, want[0].Tokens) {
		t.Errorf("got %v, and without a break %v", got[0].Tokens, want[0].Tokens)
	}
}
