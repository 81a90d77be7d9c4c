package main

import (
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// One coder is far enough from the ref for 16 bits, and the other is not. A shard alone has too few tokens for them.
func TestARunInBothPrecisionsMergesAndIsRankedTogether(t *testing.T) {
	ref, nudged := modeltest.WideMixtral(t).Write(), modeltest.WideMixtral(t)
	nudged.EncodeMatrices("F16")
	arguments := []string{
		"kld", "--ref", ref, "--coder", "quant:Q8_0", "--coder", nudged.Write(), "--ctx", "101", "--limit", "20",
		"--data", evalstest.File(t, "text.txt", strings.Repeat(strings.Join(evalstest.Texts(t), "\n"), 100)),
	}
	isolate(t)
	printed := moeval(t, 0, append(arguments, "--out", "whole", "--json")...).stdout
	dirs := runShards(t, "part", 2, arguments...)
	moeval(t, 0, "merge", dirs[0], dirs[1], "--out", "merged")
	evalstest.SameLines(t, "the merged run", measured(t, "merged"), measured(t, "whole"))

	evalstest.Must(t, os.WriteFile("printed.json", []byte(printed), 0o600))
	for _, input := range []string{"whole", "printed.json"} {
		comparison := decode[struct{ Groups []any }](t, moeval(t, 0, "compare", input, "--json").stdout)
		if len(comparison.Groups) != 1 {
			t.Errorf("%s gives %d groups", input, len(comparison.Groups))
		}
	}
}
