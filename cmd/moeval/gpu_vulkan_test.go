//go:build gpu

package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/device/gpu/vulkan"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

// needVulkan skips a test without a driver, and fails it on any finding of the validation layer.
func needVulkan(t *testing.T) {
	instance, err := vulkan.Load()
	testenv.Need(t, "a Vulkan driver", err, vulkan.ErrUnavailable)
	_, err = instance.Devices()
	instance.Close()
	testenv.Need(t, "a Vulkan driver", err, vulkan.ErrUnavailable)
	t.Cleanup(func() {
		for _, finding := range vulkan.TakeFindings() {
			t.Error(finding)
		}
	})
}

func TestVulkanScoresTheDemo(t *testing.T) {
	needVulkan(t)
	isolate(t)
	kld := []string{"kld", "--ref", "demo", "--coder", "quant:Q4_0", "--ctx", "48", "--limit", "2", "--json"}
	want := decode[results.Document](t, moeval(t, 0, kld...).stdout)
	got := decode[results.Document](t, moeval(t, 0, append(kld, "--gpu", "--out", "run")...).stdout)
	if !(math.Abs(got.KLD.MeanKLD/want.KLD.MeanKLD-1) < 1e-4) {
		t.Errorf("the mean KLD is %v, and the CPU's %v", got.KLD.MeanKLD, want.KLD.MeanKLD)
	}
	record := recordOf(t, "run")
	if record.GPU == "" || record.FellBack != nil {
		t.Errorf("the GPU %q left %v to the CPU", record.GPU, record.FellBack)
	}
	evalstest.Contains(t, got.Hardware, record.GPU, want.Hardware)
}

// sameFigures holds two JSON documents to the same keys, and their numbers to nearly the same values. It passes over
// texts and timings.
func sameFigures(t *testing.T, path string, got, want any) {
	const tolerance, floor = 2e-3, 1e-3 // the error is relative, and absolute below the floor
	switch want := want.(type) {
	case map[string]any:
		own, _ := got.(map[string]any)
		for key, value := range want {
			if !strings.Contains(key, "sec") && !strings.Contains(key, "time") {
				sameFigures(t, path+"."+key, own[key], value)
			}
		}
	case []any:
		own, _ := got.([]any)
		if len(own) != len(want) {
			t.Fatalf("%s has %d entries, and the CPU's %d", path, len(own), len(want))
		}
		for index, value := range want {
			sameFigures(t, fmt.Sprintf("%s[%d]", path, index), own[index], value)
		}
	case float64:
		own, isNumber := got.(float64)
		if !isNumber || !(math.Abs(own-want) <= tolerance*max(math.Abs(want), floor)) {
			t.Errorf("%s is %v, and the CPU's %v", path, got, want)
		}
	}
}

func TestVulkanGivesTheCPUsFigures(t *testing.T) {
	needVulkan(t)
	pair := func(family string) []string {
		return []string{"--ref", modeltest.Oracle(t, family, "ref"), "--coder", modeltest.Oracle(t, family, "coder")}
	}
	demo := []string{"--ref", "demo", "--coder", "quant:Q4_0"}
	problems := evalstest.File(t, "problems.jsonl", `{"problem": "What is 20 + 21?", "answer": 41}`)
	rounding := []string{"--ref", modeltest.Oracle(t, "qwen3_moe", "ref"), "--coder", withFP8Activations(t)}
	cases := []struct {
		line, fellBack string
		models         []string
	}{
		{"layers --attribute --ctx 32 --limit 1", "", pair("qwen3_5_moe_text")},
		{"layers --attribute --ctx 32 --limit 1", "MixDepth Select", pair("kimi_k31")},
		{"experts --ctx 32 --limit 2", "", demo[:2]},
		{"livecodebench --data sample --limit 1", "", demo},
		// The search for the answer's digits continues a prompt.
		{"aime2025 --data " + problems, "Attend", pair("qwen3_5_moe_text")},
		{"aime2025 --data " + problems, "Attend ProjectHeads", pair("deepseek_v3")},
		{"kld --ctx 32 --limit 1", "Project", rounding},
	}
	isolate(t)
	for number, c := range cases {
		dir := strconv.Itoa(number)
		t.Run(dir, func(t *testing.T) {
			arguments := slices.Concat(strings.Fields(c.line), c.models, []string{"--precision", "exact", "--json"})
			want := decode[any](t, moeval(t, 0, arguments...).stdout)
			got := decode[any](t, moeval(t, 0, append(arguments, "--gpu", "--out", dir)...).stdout)
			sameFigures(t, "result", got, want)
			if fellBack := strings.Join(recordOf(t, dir).FellBack, " "); fellBack != c.fellBack {
				t.Errorf("%q fell back, want %q", fellBack, c.fellBack)
			}
		})
	}
}
