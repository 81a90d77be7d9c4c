package evals_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/livecodebench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

func finish(t *testing.T) func(*evals.Comparison, error) results.Folder {
	return func(comparison *evals.Comparison, err error) results.Folder {
		t.Helper()
		evalstest.Must(t, err)
		folders, err := comparison.Run(t.Context(), task.Storage{})
		evalstest.Must(t, err)
		evalstest.Must(t, comparison.Close())
		return folders[0]
	}
}

var timings = regexp.MustCompile(`"(\w*sec|time_share_by_tokens)":[^,]*,`)

func untimed(t *testing.T, values ...any) string {
	text, err := json.Marshal(values)
	evalstest.Must(t, err)
	return timings.ReplaceAllString(string(text), "")
}

func TestSuiteEqualsItsPartsRunAlone(t *testing.T) {
	settings := demo(t, "quant:Q4_0")
	settings.Limit = 3 // with the ten code passages an odd number, so that the second block starts on an odd sequence
	suite := finish(t)(evals.Suite(t.Context(), settings, evals.CodeOptions{})).Document
	aime := finish(t)(evals.AIME2025(t.Context(), settings)).Document
	code := finish(t)(evals.LiveCodeBench(t.Context(), settings, evals.CodeOptions{})).Document
	got := untimed(t, suite.AIME, suite.AIMEProblems, suite.LCB, suite.LCBProblems)
	want := untimed(t, aime.AIME, aime.AIMEProblems, code.LCB, code.LCBProblems)
	if got != want || len(suite.LCBProblems) != 3 || suite.LCB.Tiers == nil {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// The probe's guess must be the top token that kld finds, by other code, where the output begins.
func TestCodeProbeAgreesWithScoring(t *testing.T) {
	settings := demo(t, "quant:Q2_0")
	probed := finish(t)(evals.LiveCodeBench(t.Context(), settings, evals.CodeOptions{}))
	set, err := livecodebench.Load(t.Context(), livecodebench.Options{Paths: []string{"sample"}})
	evalstest.Must(t, err)
	models, err := engine.Open(t.Context(), "demo", nil, llm.Options{})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()

	var texts []map[string]string
	for index := range set.Items() {
		prompt, output := set.Probe(index)
		texts = append(texts, map[string]string{"text": prompt + output})
	}
	settings.Data = evalstest.Rows(t, texts...)
	scored := evalstest.KLD(t, settings).Tokens
	for index, problem := range probed.Document.LCBProblems {
		last := int32(0)
		for _, token := range probed.Tokens {
			if int(token.Sequence) == index {
				last = token.Position
			}
		}
		next := scored[slices.IndexFunc(scored, func(token results.Token) bool {
			return int(token.Sequence) == index && token.Position == last+1
		})]
		text := func(id int32) string { return models.Tokenizer.Decode([]int32{id}) }
		_, output := set.Probe(index)
		if *problem.PredRef != text(next.RefTop1) || *problem.PredCoder != text(next.CoderTop1) ||
			problem.Gold != text(next.Token) ||
			problem.Gold != output[:len(problem.Gold)] || *problem.Pass != (next.CoderTop1 == next.Token) ||
			*problem.PassRef != (next.RefTop1 == next.Token) {
			t.Errorf("%s: guessed %q and %q for %q, but scoring has %+v",
				problem.ID, *problem.PredRef, *problem.PredCoder, problem.Gold, next)
		}
	}
}
