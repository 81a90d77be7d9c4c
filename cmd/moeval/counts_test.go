package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// Of a chat, only the reply is scored, while every token is routed.
func TestASweepTellsScoredTokensFromRoutedOnes(t *testing.T) {
	isolate(t)
	const chat = `{"messages": [{"role": "user", "content": "When does the ferry leave, and ` +
		`when is it back from the island?"}, ` +
		`{"role": "assistant", "content": "At nine."}]}` + "\n"
	data := "--ref demo --data " + evalstest.File(t, "chats.jsonl", chat+chat)
	alone := decode[results.Document](t,
		moeval(t, 0, strings.Fields("kld --json --coder quant:Q8_0 "+data)...).stdout).KLD
	moeval(t, 0, strings.Fields("experts --out experts "+data)...)
	routed := 0
	first := decode[expertsdoc.Profile](t, readText(t, "experts/profile.json")).Layers[0]
	for _, count := range first.Counts {
		routed += int(count)
	}
	routed /= first.TopK
	if alone.ScoredTokens*2 > routed {
		t.Fatalf("%d of %d tokens are scored", alone.ScoredTokens, routed)
	}
	printed := moeval(t, 0,
		strings.Fields("prune --keep 8 --device m5_air --rubric none --profile experts --out sweep "+data)...)
	ranked := fmt.Sprintf("ranked on %d tokens", routed)
	evalstest.Contains(t, oneLine(printed.stdout), ranked, fmt.Sprintf("hit rates on all their %d tokens", routed),
		fmt.Sprintf("Quality is measured on the %d scored tokens in 2 sequences", alone.ScoredTokens))
	evalstest.Contains(t, readText(t, "sweep/report.md"), ranked,
		fmt.Sprintf("Quality was measured on %d tokens", alone.ScoredTokens))
}

func TestCompareFindsRunsThatWereAddedToAFolder(t *testing.T) {
	isolate(t)
	measure := func(coder, out string, more ...string) {
		moeval(t, 0, onDemo("kld", coder, append(more, "--limit", "2", "--ctx", "8", "--out", out)...)...)
	}
	ranks := func(path string, want int) {
		t.Helper()
		whole := decode[compare.Comparison](t, moeval(t, 0, "compare", path, "--json").stdout)
		if got := len(whole.Groups[0].Entries); got != want || len(whole.Groups) != 1 {
			t.Errorf("%s gives %d runs in the first of %d groups, want %d", path, got, len(whole.Groups), want)
		}
	}
	measure("quant:Q4_0", "all", "--coder", "quant:Q8_0")
	measure("quant:Q5_0", "all/later")
	ranks("all", 3)

	evalstest.Must(t, os.CopyFS("one", os.DirFS("all/quant-Q4_0")))
	evalstest.Must(t, os.CopyFS("one/added", os.DirFS("all/later")))
	ranks("one", 2)
	ranks("one/result.json", 1)

	moeval(t, 0, "compare", "all/quant-Q8_0", "all/quant-Q4_0", "--out", "compared")
	evalstest.Must(t, os.CopyFS("compared/added", os.DirFS("all/later")))
	ranks("compared", 3)
}
