package evals_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// watch has a run's interim figures kept in a list.
func watch(settings *task.Settings) *[]stream.Interim {
	seen := new([]stream.Interim)
	settings.Interim = func(interim stream.Interim) { *seen = append(*seen, interim) }
	return seen
}

func isClose(a, b float64) bool { return math.Abs(a-b) < 1e-9 }

func TestOneWaveTellsEachLayersCosineAndThenItsKLD(t *testing.T) {
	settings := evalstest.Brief(t, "demo", "quant:Q4_0", "quant:Q8_0")
	settings.Limit = 3
	want, _ := attempt(t, evals.KLD, settings, "", nil)
	seen := watch(&settings)
	got, _ := attempt(t, evals.KLD, settings, "", nil)
	evalstest.SameLines(t, "the watched run", flatten(t, got), flatten(t, want))

	const depth = 5
	if len(*seen) != 1+depth+1 {
		t.Fatalf("got %+v", *seen)
	}
	for coder, folder := range want {
		for index, layer := range folder.Document.KLD.Layers {
			interim := (*seen)[1+index]
			own := interim.Coders[coder]
			if interim.Layers != 1+index || !isClose(own.StateCosine, layer.StateCos) || !math.IsNaN(own.KLD) {
				t.Errorf("layer %d has a cosine of %v, and %+v was told", index, layer.StateCos, interim)
			}
		}
		endsAs(t, (*seen)[1+depth], coder, folder)
	}

	// Stopped in the fourth layer, it knows the third's cosines before it computes any.
	dir, third := t.TempDir(), (*seen)[3]
	attempt(t, evals.KLD, settings, dir, func(stage string) bool { return stage == "layer 4/5" })
	*seen = nil
	attempt(t, evals.KLD, settings, dir, func(string) bool { return true })
	if last := (*seen)[len(*seen)-1]; fmt.Sprint(last) != fmt.Sprint(third) {
		t.Errorf("the resumed run told %+v, want %+v", last, third)
	}
}

func endsAs(t *testing.T, last stream.Interim, coder int, folder results.Folder) {
	t.Helper()
	own, block := last.Coders[coder], folder.Document.KLD
	if own.Name != folder.Document.Model || last.Scored != len(folder.Tokens) || last.Scored != last.AllScored ||
		!isClose(own.KLD, block.MeanKLD) || !isClose(own.StateCosine, block.Layers[len(block.Layers)-1].StateCos) {
		t.Errorf("%+v was told last, and the mean KLD is %v", last, block.MeanKLD)
	}
}

func TestAResumedRunCountsTheWavesThatWereSaved(t *testing.T) {
	// A wave has 8,192 tokens, so there are two. Each coder has a pass of its own, as only one is in 16 bits.
	ref := modeltest.Oracle(t, "llama", "ref")
	settings := evalstest.Settings(t, ref, ref, "quant:Q8_0")
	settings.Data = []task.Source{{Path: evalstest.File(t, "digits.txt", strings.Repeat("0123456789", 840))}}
	settings.Context = 64
	inTwoPasses := func(ctx context.Context, s task.Settings) (*evals.Comparison, error) {
		comparison, err := evals.KLD(ctx, s)
		if err == nil {
			comparison.Models.Models[2].SixteenBits = true
		}
		return comparison, err
	}
	seen, dir := watch(&settings), t.TempDir()
	attempt(t, inTwoPasses, settings, dir, func(stage string) bool { return strings.HasPrefix(stage, "wave 2/") })
	before := map[string]float64{}
	for _, interim := range *seen {
		for _, coder := range interim.Coders {
			before[coder.Name] = coder.KLD
		}
	}
	if before[ref] != 0 || !(before["quant:Q8_0"] > 0) {
		t.Fatalf("before any second wave, the KLDs are %v", before)
	}

	*seen = nil
	var shares []float64
	prepare := func(ctx context.Context, s task.Settings) (*evals.Comparison, error) {
		s.Progress = func(done float64, _ string) { shares = append(shares, done) }
		return inTwoPasses(ctx, s)
	}
	folders, _ := attempt(t, prepare, settings, dir, nil)
	if first := (*seen)[0]; first.Scored != 8192/64*63 || first.Coders[0].KLD != before[first.Coders[0].Name] {
		t.Errorf("the resumed run first told %+v", first)
	}
	if shares[0] < 0.9 || !slices.IsSorted(shares) {
		t.Errorf("its progress went %v", shares)
	}
	last := (*seen)[len(*seen)-1]
	endsAs(t, last, len(last.Coders)-1, folders[1])
}

func TestTheAgendaHasEveryPhaseWithItsEffort(t *testing.T) {
	settings := evalstest.Brief(t, "demo", "tiered:Q8_0,Q4_0,Q4_0")
	settings.Calibration = task.Calibration{Data: settings.Data, Limit: 1}
	var agenda []task.Phase
	var begun []string
	settings.Agenda = func(phases ...task.Phase) { agenda = phases }
	settings.Phase = func(name string) { begun = append(begun, name) }
	evalstest.KLD(t, settings)
	if len(agenda) != 2 || !slices.Equal(begun, []string{agenda[0].Name, agenda[1].Name}) {
		t.Fatalf("%v began, of %v", begun, agenda)
	}
	// The same text goes through two models in place of one, and through their heads.
	if ratio := agenda[1].Effort / agenda[0].Effort; agenda[0].Unit != agenda[1].Unit || !(ratio > 2 && ratio < 4) {
		t.Errorf("the agenda is %v", agenda)
	}
}
