//go:build real && gpu

package main

import (
	"math"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

// Five windows score enough tokens for auto to multiply in float16, on a GPU that has cooperative matrices.
func TestRealVulkanKeepsAutosBound(t *testing.T) {
	needVulkan(t)
	text, ref := testenv.Shared(t, "data/text/wiki.test.raw"), smolAsGGUF(t)
	for _, fileType := range []string{"Q8_0", "Q4_K_M"} {
		kld := []string{"kld", "--ref", ref, "--coder", quantised(t, ref, fileType), "--data", text,
			"--ctx", "512", "--limit", "5"}
		want := decode[results.Document](t, runJSON(t, append(kld, "--precision", "exact")...)).KLD.MeanKLD
		got := decode[results.Document](t, runJSON(t, append(kld, "--gpu")...)).KLD.MeanKLD
		t.Logf("%s has a mean KLD of %v on the GPU, and of %v in float32 on the CPU", fileType, got, want)
		if !(math.Abs(got-want) <= max(0.02*want, 2e-5)) {
			t.Error("that is beyond the bound")
		}
	}
}
