//go:build real

package main

import (
	"math"
	"os"
	"reflect"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/prune"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/metrics/moe"
	prunedoc "github.com/moeval/moeval/results/prune"
)

func publishedSweep(t *testing.T) string {
	text, err := os.ReadFile(testenv.Shared(t, "documents/prune-sweep.json"))
	evalstest.Must(t, err)
	return string(text)
}

// The document's model has 48 layers, chooses 10 experts in each, and has three 2560 x 640 matrices of Q2_0 in an
// expert.
func TestRealCostModelGivesThePublishedFigures(t *testing.T) {
	var options prune.Options
	evalstest.Must(t, options.SetDevice(prune.M5Air, 0))
	for _, row := range decode[[]prunedoc.Variant](t, publishedSweep(t)) {
		experts := moe.Experts{
			Layers: 48, Count: 48 * *row.Experts, Bytes: float64(48**row.Experts) * 3 * 2560 * 640 * 18 / 64,
		}
		misses := moe.Misses(48*10, *row.HitRatePrior)
		speeds := options.Device.Speeds(experts, misses)
		for name, c := range map[string][3]float64{
			"total":        {experts.Bytes / moe.GB, *row.ExpertGB, 0.01},
			"nonresident":  {options.Device.NonresidentGB(experts), *row.NonresidentGB, 0.01},
			"misses":       {misses, *row.MissesPerToken, 0.025},
			"prefill":      {*speeds.PrefillTokensPerSecond, *row.PrefillTokensPerSecond, 0.1},
			"floor":        {*speeds.PrefillFloorSeconds, *row.PrefillFloorSeconds, 0.01},
			"one reader":   {*speeds.DecodeOneReader, *row.DecodeOneReader, 0.01},
			"four readers": {*speeds.DecodeFourReaders, *row.DecodeTokensPerSecond, 0.01},
			"256 tokens":   {*speeds.DecodeSeconds, *row.DecodeSeconds, 0.01},
		} {
			if math.Abs(c[0]-c[1]) > c[2] {
				t.Errorf("%s, %s: %v, want %v", row.Name, name, c[0], c[1])
			}
		}
	}
}

func TestRealSweepHasThePublishedShape(t *testing.T) {
	published := decode[[]sweepRow](t, publishedSweep(t))[0]
	isolate(t)
	for _, row := range sweepOf(t, "--keep", "8", "--expert-format", "Q2_0", "--max-tokens", "2",
		"--data", "ops=sample", "--data", "chat=sample", "--data", "ja=sample") {
		for key, value := range published {
			if reflect.TypeOf(row[key]) != reflect.TypeOf(value) {
				t.Errorf("%s is %#v, and in the document %#v", key, row[key], value)
			}
		}
	}
}
