package evals

import (
	"testing"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/kv"
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/testenv"
)

func TestStoredTypesKeepTheirLayouts(t *testing.T) {
	testenv.KeepsLayout(t, "shard", "saved", new(longrun.Part))
	testenv.KeepsLayout(t, "shard-comparison", "json", new(draft))
	testenv.KeepsLayout(t, "cache-weights", "saved", new(llm.Identity))
	testenv.KeepsLayout(t, "progress-prediction", "saved", new(llm.Prediction))
	testenv.KeepsLayout(t, "progress-verdict", "saved", new(task.Verdict))
	testenv.KeepsLayout(t, "progress-selector", "saved", new(kv.Selector))
	testenv.KeepsLayout(t, "progress-trial", "saved", new(generate.Outcome))
}
