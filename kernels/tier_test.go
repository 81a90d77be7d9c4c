package kernels

import (
	"runtime"
	"slices"
	"testing"
)

func TestChoose(t *testing.T) {
	amd64 := []Tier{Portable, AVX2, AVX512}
	for limit, want := range map[string]Tier{"": AVX512, "portable": Portable, "AVX2": AVX2, "vnni": AVX512,
		"neon": Portable} {
		if got, err := choose(limit, amd64); got != want || err != nil {
			t.Errorf("cap %q on amd64 gave %v, %v; want %v", limit, got, err, want)
		}
	}
	for limit, want := range map[string]Tier{"": NEON, "neon": NEON, "portable": Portable, "avx2": Portable,
		"vnni": Portable} {
		if got, err := choose(limit, []Tier{Portable, NEON}); got != want || err != nil {
			t.Errorf("cap %q on arm64 gave %v, %v; want %v", limit, got, err, want)
		}
	}
	if _, err := choose("sse", amd64); err == nil {
		t.Error("an unknown cap was accepted")
	}
}

// The kernels' tests run on the available tiers, and would pass without a word if NEON were left out.
func TestNEONIsAvailableOnArm64(t *testing.T) {
	if got, want := slices.Contains(Available(), NEON), runtime.GOARCH == "arm64" && assembly; got != want {
		t.Errorf("the tiers on %s are %v", runtime.GOARCH, Available())
	}
}

// Other tests loop over the tiers that are available. This one names, by a skip, each that they leave out.
func TestEachTierCanBeChosen(t *testing.T) {
	tiers := map[string][]Tier{"amd64": {AVX2, AVXVNNI, AVX512, VNNI}, "arm64": {NEON, I8MM}}
	for _, tier := range tiers[runtime.GOARCH] {
		t.Run(tier.String(), func(t *testing.T) {
			if !slices.Contains(Available(), tier) || tier == NEON && !HasSDOT() {
				t.Skipf("needs a processor with %s", tier)
			}
			if got, err := choose(tier.String(), Available()); got != tier || err != nil {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}
