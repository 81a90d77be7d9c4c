package viewname

import (
	"slices"
	"testing"
)

func TestARecipesPathMayHoldAnySign(t *testing.T) {
	for name, want := range map[string][]string{
		"quant:@a+b/c=d,e.txt":            {"a+b/c=d,e.txt"},
		"prune:4+Quant:@c++/r+ + prune:2": {"c++/r+"},
		"prune:4+quant:Q4_0":              nil,
		"folder/quant:@r.txt":             nil,
	} {
		if got := Recipes(name); !slices.Equal(got, want) {
			t.Errorf("%s has the recipes %q, want %q", name, got, want)
		}
	}
	got := ReplaceRecipes("prune:4+quant:@a+b/r.txt+prune:2", func(string) string { return "x" })
	if want := "prune:4+quant:@x+prune:2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
