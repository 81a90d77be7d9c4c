package main

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/compare"
	kvdoc "github.com/moeval/moeval/results/kv"
	prunedoc "github.com/moeval/moeval/results/prune"
)

func succeeded[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readDocuments(path string) (*compare.Inputs, error) { return compare.Read(newListings(), path) }

func firstSweep(c compare.Comparison) prunedoc.Pruning {
	return (*c.Pruning.Listing.(*prunedoc.Listing))[0]
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := "{\n\"backend_truth\": {\"m|n\": {\"64\": {\"profiles\": {\n\"p\": {\"latency_ms\": 1.5,\n\"text\": " +
		"\"a | 日本 |\"\n}}}}}\n}"
	barred := "Spaces:\nPaused\n| " + strings.ReplaceAll(clean, "\n", " | |\n| ") + " | |"
	for name, content := range map[string]string{
		"clean": clean, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(barred, "\n", "\r\n"),
		"fenced":   "See:\n```json\n" + clean + "\n```\n",
		"Markdown": "| |\n|---|\n|" + strings.ReplaceAll(strings.ReplaceAll(clean, "|", `\|`), "\n", "|\n|") + "|",
		"UTF-16LE": succeeded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(barred)),
		"UTF-16BE": succeeded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		in, err := readDocuments(evalstest.File(t, "any.name", content))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if row := (*in.Compare().KV.Listing.(*kvdoc.Listing))[0].Rows[0]; row.Model != "m|n" || row.Context != 64 ||
			*row.LatencyMilliseconds != 1.5 || *row.Text != "a | 日本 |" {
			t.Errorf("%s: got %+v", name, row)
		}
	}
}

func TestBadFilesAreNamedWithTheirFault(t *testing.T) {
	for content, phrase := range map[string]string{
		"": "is empty", "GGUF\x03\x00": "kld measures models",
		"{\x00}\x00": "save it as UTF-8", "\x00{\x00}": "save it as UTF-8", "{\n\"caf\xe9\": 1}": "0xE9 on line 2",
		"{\n\"a\": NaN}": "line 2", `{"a": [1`: "ends in the middle", `{"a": 1}`: "none of the documents",
		"[]":  "none of the documents",
		"[1]": "item, number 1", `{"format_version": 2, "kld_benchmark": 7}`: "update moeval",
		`{"kld_benchmark": null}`:                "no benchmark",
		`{"kld_benchmark": {"mean_kld": "low"}}`: "mean_kld", `{"kld_benchmark": {}}`: "neither a mean_kld",
		`{"kld_benchmark": {"mean_kld": 1, "checkpoint_layers": [{"layer": 1}]}}`: "row 1 of checkpoint_layers",
		`[{"variant": "a"}, {"k_experts": 1}]`:                                    "row, number 2",
		`[{"variant": "a", "tier1_ppl_x": "high"}]`:                               "tier1_ppl_x",
		`{"backend_truth": {"m": {"long": {}}}}`:                                  `"long"`,
		`{"backend_truth": {}}`:                                                   "no KV-cache profile",
		`{"schema": 2, "cells": []}`:                                              "schema 2",
		`{"schema": 1, "cells": []}`:                                              "without cells",
		`{"schema": 1, "cells": [{}]}`:                                            "cell 1",
		`{"task": "t", "score": 1, "samples": []}`:                                "no graded response",
		`{"kind": "comparison", "groups": [{}]}`:                                  "lacks runs",
	} {
		path := evalstest.File(t, "any.name", content)
		if _, err := readDocuments(path); err == nil || !strings.Contains(err.Error(), phrase) ||
			!strings.HasPrefix(err.Error(), path) {
			t.Errorf("%s: got %v, want %q", content, err, phrase)
		}
	}
}

func TestPruningTakesPlainAndBuiltKeys(t *testing.T) {
	in := succeeded(readDocuments(evalstest.File(t, "any.name",
		`[{"variant": "built", "total_expert_gb_mxfp4": 2, "here_decode_tok_s_4th_moce": 3,
		"oos_hit_rate_lru_moce02": 0.5},
		{"variant": "plain", "total_expert_gb": 2, "decode_tok_s": 3, "oos_hit_rate_moce": 0.5,
		"tier1_ppl_a_b": 4, "tier1_ppl_a_b_ci95": [3, 5]}]`)))
	for i, v := range firstSweep(in.Compare()).Variants {
		if *v.ExpertGB != 2 || *v.DecodeTokensPerSecond != 3 || *v.HitRatePrior != 0.5 || v.MeanKLD != nil ||
			len(v.Perplexities) != i {
			t.Errorf("got %+v", v)
		}
	}
}

func TestFrontPaysForTheRoutingThatGivesItsSpeed(t *testing.T) {
	in := succeeded(readDocuments(evalstest.File(t, "any.name",
		`[{"variant": "slow", "tier1_mean_kld": 0, "oos_mean_kld_moce": 0.9, "decode_tok_s": 3},
		{"variant": "fast", "tier1_mean_kld": 0.2, "oos_mean_kld_moce": 0.3, "decode_tok_s": 4}]`)))
	if got := firstSweep(in.Compare()).Front; len(got) != 1 || got[0] != "fast" {
		t.Errorf("got the front %v", got)
	}
}

// The sample was written by the first release of the format, and is never to be rewritten.
func TestFormatVersion1IsRead(t *testing.T) {
	c := succeeded(readDocuments("../../results/compare/testdata/comparison-1.json")).Compare()
	if len(c.Groups[0].Pairs) == 0 || *c.Groups[0].Entries[1].Rank != 2 ||
		len(firstSweep(c).Variants[0].Perplexities) == 0 || len(c.KV.Items())+len(c.Campaigns) != 2 {
		t.Errorf("got %q", c.Verdict)
	}
}
