//go:build gpu

package main

import (
	"math"
	"testing"

	"github.com/moeval/moeval/engine/device/gpu/vulkan"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

func TestVulkanScoresTheDemo(t *testing.T) {
	instance, err := vulkan.Load()
	testenv.Need(t, "a Vulkan driver", err, vulkan.ErrUnavailable)
	_, err = instance.Devices()
	instance.Close()
	testenv.Need(t, "a Vulkan driver", err, vulkan.ErrUnavailable)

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
	for _, finding := range vulkan.TakeFindings() {
		t.Error(finding)
	}
}
