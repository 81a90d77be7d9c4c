package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/results/schema/schematest"
)

func TestEveryCommandsFilesFitTheirSchemas(t *testing.T) {
	short := isolate(t)
	brief := []string{"--limit", "1", "--ctx", "96"}
	generate := append([]string{"--mode", "generate", "--max-tokens", "3"}, brief...)
	layers := short("--attribute")
	layers[0] = "layers"
	for _, c := range []struct {
		out, schema string
		arguments   []string
	}{
		{"demo", "result", append([]string{"demo"}, brief...)},
		{"kld", "result", short()},
		{"llama-cpp", "result", onDemo("kld", "quant:Q4_0", append(brief, "--protocol", "llama.cpp")...)},
		{"layers", "result", layers},
		{"experts", "experts", []string{"experts", "--ref", "demo", "--limit", "2", "--ctx", "32"}},
		{"suite", "result", onDemo("suite", "quant:Q4_0", brief...)},
		{"code", "result", onDemo("livecodebench", "quant:Q4_0", brief...)},
		{"aime", "result", onDemo("aime2025", "quant:Q4_0", generate...)},
		{"longbench", "result", onDemo("longbench", "quant:Q4_0", generate[2:]...)},
		{"grade", "grades", []string{"grade", "aime2025", "--data", "sample", "--responses",
			filepath.Join("aime", "samples.jsonl")}},
		{"several", "comparison", short("--coder", "quant:Q8_0")},
		{"compared", "comparison", []string{"compare", "kld", "layers", "suite", "aime", "longbench", "grade"}},
	} {
		printed := moeval(t, 0, append(c.arguments, "--out", c.out)...)
		for name, texts := range schematest.Documents(t, c.out, c.schema) {
			for _, text := range texts {
				schematest.Check(t, name, text)
			}
		}
		if t.Failed() {
			t.Fatalf("moeval %s\n%s", strings.Join(c.arguments, " "), printed.stderr)
		}
	}
}
