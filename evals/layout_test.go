package evals

import (
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/testenv"
)

func TestStoredTypesKeepTheirLayouts(t *testing.T) {
	testenv.KeepsLayout(t, "shard", "saved", new(task.Part))
	testenv.KeepsLayout(t, "shard-comparison", "json", new(findings))
	testenv.KeepsLayout(t, "cache-weights", "saved", new(llm.Identity))
	testenv.KeepsLayout(t, "progress-prediction", "saved", new(llm.Prediction))
	testenv.KeepsLayout(t, "progress-verdict", "saved", new(task.Verdict))
}

func TestAShardWithoutDivergenceIsKnownInEitherFormat(t *testing.T) {
	released := task.Part{Warnings: []string{"divergence is not measured, and its keys are null: no log-probabilities"}}
	if !isUnmeasured(released) || !isUnmeasured(task.Part{Unmeasured: true}) {
		t.Error("it passes for measured")
	}
	if isUnmeasured(task.Part{Warnings: []string{"divergence covers only the first 8 tokens"}}) {
		t.Error("another warning passes for that one")
	}
}
