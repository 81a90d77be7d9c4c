package mixing_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/budget"
)

// pass plans and runs one of the two kinds of job.
type pass func(context.Context, subject, stream.Job) (any, error)

var passes = map[string]pass{
	"imatrix": func(ctx context.Context, ref subject, job stream.Job) (any, error) {
		return ref.NewCollector().Run(ctx, &job)
	},
	"probes": func(ctx context.Context, ref subject, job stream.Job) (any, error) {
		prober, err := ref.planProbes(&job)
		if err != nil {
			return nil, err
		}
		return prober.Run(ctx)
	},
}

// leastMemory returns the figure that a refusal names, and checks that a byte less is refused too.
func (p pass) leastMemory(t *testing.T, ref subject, job stream.Job) int64 {
	job.Memory = 1
	_, err := p(t.Context(), ref, job)
	refusal, is := errors.AsType[*budget.Error](err)
	if !is {
		t.Fatalf("a byte of memory gave %v", err)
	}
	job.Memory = refusal.Needed - 1
	if _, err := p(t.Context(), ref, job); err == nil {
		t.Errorf("%d bytes were asked for, but fewer do", refusal.Needed)
	}
	return refusal.Needed
}

// interrupted stops a job whenever it reaches a new stage, and resumes it. It also returns those stages.
func (p pass) interrupted(t *testing.T, ref subject, job stream.Job) (result any, stages string) {
	job.Store = &saving.Store{Share: 1}
	job.Store.Open(t.TempDir())
	for {
		ctx, cancel := context.WithCancel(t.Context())
		job.Progress = func(_ float64, stage string) {
			if ctx.Err() == nil && !strings.Contains(stages, "("+stage+")") {
				stages += "(" + stage + ")"
				cancel()
			}
		}
		result, err := p(ctx, ref, job)
		cancel()
		if !errors.Is(err, context.Canceled) {
			evalstest.Must(t, err)
			return result, stages
		}
	}
}

func TestThreadsWavesAndResumingChangeNoBit(t *testing.T) {
	ref := open(t, modeltest.Oracle(t, "deepseek_v3", "ref.gguf"))
	for name, run := range passes {
		for _, sixteenBits := range []bool{false, true} {
			job := *ref.job(randomSequences(3, 16))
			job.SixteenBits = sixteenBits && cpu.Backend{}.Traits().HasSixteenBits
			want, err := run(t.Context(), ref, job)
			evalstest.Must(t, err)

			job.Threads = 3
			job.Memory = run.leastMemory(t, ref, job)
			got, err := run(t.Context(), ref, job)
			evalstest.Must(t, err)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s, 16 bits %v: threads and waves change the result", name, sixteenBits)
			}
			got, stages := run.interrupted(t, ref, job)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s, 16 bits %v: resuming changes the result", name, sixteenBits)
			}
			evalstest.Contains(t, stages, "wave 1/3, layer 2/", "wave 1/2, layer 2/")
		}
	}
}
