package cpu

import "testing"

func TestChoose(t *testing.T) {
	amd64 := []Tier{Portable, AVX2, AVX512}
	for limit, want := range map[string]Tier{"": AVX512, "portable": Portable, "AVX2": AVX2, "vnni": AVX512} {
		if got, err := choose(limit, amd64); got != want || err != nil {
			t.Errorf("cap %q gave %v, %v; want %v", limit, got, err, want)
		}
	}
	if _, err := choose("sse", amd64); err == nil {
		t.Error("an unknown cap was accepted")
	}
}
