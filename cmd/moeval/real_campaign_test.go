//go:build real

package main

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

func TestRealPublishedManifest(t *testing.T) {
	path, out := testenv.Shared(t, "documents/campaign-manifest.json"), t.TempDir()
	evalstest.Contains(t, moeval(t, 0, "campaign", path, "--list").stdout, "\n19 cells\n")
	evalstest.Contains(t, moeval(t, 0, "campaign", path, "--list", "--backend", "CUDA").stdout, "\n5 cells\n")
	d := decode[campaigndoc.Document](t, moeval(t, 0, "campaign", path, "--dry-run", "--server", "llaminar", "--isa",
		"avx2", "--json", "--out", out).stdout)
	original := decode[map[string]any](t, readText(t, path))
	if !reflect.DeepEqual(decode[map[string]any](t, readText(t, out, "manifest.json")), original) {
		t.Error("manifest.json differs")
	}
	checkCampaignFiles(t, out)
	printed := strings.ReplaceAll(moeval(t, 0, "campaign", path, "--dry-run").stdout, "'", "")
	for at, cell := range original["cells"].([]any) {
		configuration := cell.(map[string]any)["configuration"].(map[string]any)
		for i, keys := range [][2]string{{"e2e", "server_args"}, {"runtime", "server_args"}, {"benchmark", "args"}} {
			want := "serve -m " + configuration["model"].(string)
			for _, word := range configuration[keys[0]].(map[string]any)[keys[1]].([]any) {
				want += " " + word.(string)
			}
			evalstest.Contains(t, strings.Join(d.Cells[at].Blocks[i].Command, " "),
				"llaminar "+want+" --context-length")
			evalstest.Contains(t, printed, want)
		}
		want := configuration["e2e"].(map[string]any)["cell_timeout_seconds"].(map[string]any)["AVX2"]
		if d.Cells[at].Blocks[0].TimeoutSeconds != want {
			t.Errorf("cell %d has %g seconds, not %v", at+1, d.Cells[at].Blocks[0].TimeoutSeconds, want)
		}
	}
}

func TestRealExampleCampaign(t *testing.T) {
	program, models, out := testenv.Program(t, "llama-server"), t.TempDir(), t.TempDir()
	evalstest.Must(t, os.Rename(smolAsQ8(t), filepath.Join(models, "SmolLM2-135M-Instruct.gguf")))
	t.Setenv("LLAMA_ARG_THREADS", "2")
	d := decode[campaigndoc.Document](t,
		moeval(t, statusGate, "campaign", filepath.Join(testenv.Root(t), "docs", "llama-server.json"),
			"--server", program, "--models", models, "--ref", download(t, smolLM2), "--json", "--out", out).stdout)
	checkCampaignFiles(t, out)
	want := map[string]campaigndoc.Outcome{
		"thinking": campaigndoc.Unsupported, "three_needles": campaigndoc.Fail, "tool_auto_stream": campaigndoc.Fail,
	}
	for _, name := range []string{"ready", "usage", "streaming", "bad_requests", "over_limit", "shutdown"} {
		want[name] = campaigndoc.Pass
	}
	for _, cell := range d.Cells {
		for _, block := range cell.Blocks {
			for _, check := range block.Checks {
				outcome, settled := want[check.Name]
				if block.Name != campaigndoc.EndToEnd {
					outcome, settled = campaigndoc.Pass, true
				}
				// Which of the other questions so small a model gets right may depend on the processor.
				if settled && check.Outcome != outcome || !settled && check.Outcome != campaigndoc.Pass &&
					check.Outcome != campaigndoc.Fail {
					t.Errorf("%s, %s: got %+v", cell.ID, block.Name, check)
				}
			}
		}
	}
	if d.Cells[0].Outcome != campaigndoc.Fail || d.Cells[1].Outcome != campaigndoc.Pass ||
		d.Cells[1].Blocks[0].Check("control") == nil {
		t.Error(d.Verdict())
	}
}
