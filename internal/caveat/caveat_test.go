package caveat

import (
	"slices"
	"testing"
)

func TestOnlyHarmlessWarningsAreLeftOut(t *testing.T) {
	got := Among([]string{
		"3 prompts lost their middle", "this is slow" + Harmless, "3 prompts lost their middle",
		"aime2025: the 99.9 % point of the KLD is rough with 5463 scored tokens: it needs 10000", "one that is new",
	})
	if want := []string{"3 prompts lost their middle", "one that is new"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if Among(nil) == nil {
		t.Error("no caveats cannot be told from a file without the key")
	}
}

func TestACoderKeepsItsOwnAndTheRefs(t *testing.T) {
	warnings := []string{"ref: a", "q4: b", "q4_k: c", "q4_k has d", "text.txt: e"}
	got := OfCoder(warnings, "ref", "q4", []string{"q4", "q4_k", "ref"})
	if want := []string{"ref: a", "q4: b", "q4_k has d", "text.txt: e"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJoinNamesTheOwners(t *testing.T) {
	got := Join([]List{{"a", []string{"all", "two", "a: own"}}, {"b", []string{"all", "two"}}, {"c", []string{"all"}}})
	if want := []string{"all", "a, b: two", "a: own"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
