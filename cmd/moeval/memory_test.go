package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

func pairArguments(t *testing.T, pair, memory string) []string {
	return []string{
		"kld", "--ref", filepath.Join(pair, "ref"), "--coder", filepath.Join(pair, "coder"), "--data",
		filepath.Join(pair, "data.jsonl"),
		"--precision", "exact", "--threads", "4", "--memory", memory, "--json", "--out", t.TempDir(),
	}
}

// ranAlone runs a test in a process of its own, and reports false in that process. A budget counts all that the
// process holds, which otherwise includes what other tests have left.
func ranAlone(t *testing.T) bool {
	const alone = "MOEVAL_TEST_ALONE"
	if os.Getenv(alone) != "" {
		return false
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), alone+"=1")
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return true
}

func TestOraclePairsFitIn128M(t *testing.T) {
	if ranAlone(t) {
		return
	}
	for _, pair := range evalstest.SweptPairs(t) {
		t.Run(filepath.Base(pair), func(t *testing.T) {
			document := decode[results.Document](t, moeval(t, 0, pairArguments(t, pair, "128M")...).stdout)
			evalstest.Matches(t, document.KLD, evalstest.Read(t, filepath.Join(pair, "expected.json")), evalstest.Tiny)
		})
	}
}

func TestRefusedBudgetNamesOneThatWorks(t *testing.T) {
	pair := filepath.Join(modeltest.Oracles(t), "deepseek_v3")
	refusal := moeval(t, 1, pairArguments(t, pair, "20M")...).stderr
	figure := regexp.MustCompile(`needs --memory (\d+M)`).FindStringSubmatch(refusal)
	if figure == nil {
		t.Fatalf("no figure in %q", refusal)
	}
	moeval(t, 0, pairArguments(t, pair, figure[1])...)
}
