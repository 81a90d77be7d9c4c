package main

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/resultstest"
)

var savingCommand = regexp.MustCompile(`(?m)^  moeval (prune .* --write (\S+))$`)

func TestPrintedCommandSavesTheSweepsRow(t *testing.T) {
	ref := filepath.Join(t.TempDir(), "Tiny-F32.gguf")
	evalstest.Must(t, os.Rename(modeltest.GGUF(t, "qwen3_moe").Write(), ref))
	isolate(t)
	sweep := onSweep("--ref", ref, "--keep", "75%", "--criterion", "reap_hybrid", "--calibration-limit", "2")
	merge := append([]string{"merge", "--out", "merged"}, runShards(t, "part", 2, sweep...)...)
	command := savingCommand.FindStringSubmatch(moeval(t, 0, merge...).stdout)
	if command == nil || !strings.Contains(command[1], "--profile merged ") || command[2] != "Tiny-REAPhybrid6of8-F32" {
		t.Fatalf("the command is %q", command)
	}
	resultstest.CheckSchema(t, schemaNamed(t, "profile"), []byte(readText(t, "merged", "profile.json")))

	printed := moeval(t, 0, append(strings.Fields(command[1]), "--out", "again")...)
	want := decode[[]sweepRow](t, readText(t, "merged", "result.json"))[1]
	got := decode[[]sweepRow](t, readText(t, "again", "result.json"))[1]
	evalstest.Contains(t, asJSON(t, got["caveats"]), "the profile: experts are ranked on the built-in sample")
	got["caveats"] = want["caveats"]
	if !reflect.DeepEqual(got, want) || strings.Contains(printed.stderr, "other files") {
		t.Errorf("got  %v\nwant %v\n%s", got, want, printed.stderr)
	}
	if readText(t, "again", "profile.json") != readText(t, "merged", "profile.json") {
		t.Error("a sweep does not pass on the profile that it was given")
	}

	path := filepath.Join(command[2], "Tiny-REAPhybrid6of8-F32.gguf")
	if file := readText(t, path); float64(len(file)) != want["model_file_bytes"] ||
		strings.Contains(file, filepath.Dir(ref)) {
		t.Errorf("the file has a path, or %d bytes and not %v", len(file), want["model_file_bytes"])
	}
	record := decode[map[string]any](t, modeltest.LoadGGUF(t, path).Metadata["moeval.pruning"].(string))
	steps := []any{map[string]any{
		"k_experts": 6.0, "criterion": "reap_hybrid", "calibration_tokens": want["calibration_tokens"],
	}}
	if !reflect.DeepEqual(record["layers"], want["kept_experts"]) || !reflect.DeepEqual(record["steps"], steps) {
		t.Errorf("the file records %v, and the row %v", record, want["kept_experts"])
	}
}

func TestSweepsCardIsForThePublic(t *testing.T) {
	text := evalstest.File(t, "text.txt", strings.Join(evalstest.Texts(t), " "))
	slow := evalstest.File(t, "slow.json",
		`{"resident_gb": 0.0005, "compute_ms_per_token": 10, "read_gb_s_1th": 0.01, "read_gb_s_4th": 0.01}`)
	isolate(t)
	unwanted := regexp.MustCompile(`(?i)\b(ref|coder|tier|probe|strata|best)\b|` + regexp.QuoteMeta(os.TempDir()))
	for device, differ := range map[string]bool{"m5_air": false, slow: true} {
		moeval(t, 0, onSweep("--keep", "8", "--data", "own="+text, "--calibration", text, "--precision", "fast",
			"--lambda", "0", "--device", device, "--out", "sweep", "--force")...)
		card := readText(t, "sweep", "report.md")
		// Of the demo's 2.42 MB, 40 experts go: 3 matrices of 64 x 64 in BF16 each, their router rows and headers.
		evalstest.Contains(t, card, "With 8 of the 16 experts in each layer, the model takes 1.42 MB, 41 % less",
			"```sh\nmoeval prune --ref demo --calibration text.txt", "--data own=text.txt --ctx 48 --limit 3")
		if word := unwanted.FindString(strings.ReplaceAll(card, "--ref ", "")); word != "" {
			t.Errorf("the card says %q:\n%s", word, card)
		}
		plotted := exists("sweep/plots/pruning-speed.png")
		if strings.Contains(card, "tokens/s (modelled)") != differ || plotted != differ {
			t.Errorf("the speeds differ: %v, and the card is\n%s", differ, card)
		}
		moeval(t, 0, "compare", "sweep", "--out", "listed", "--force")
		if listing := readText(t, "listed", "report.md"); strings.Contains(listing, "decode tok/s") != differ {
			t.Errorf("the speeds differ: %v, and the comparison is\n%s", differ, listing)
		}
	}
}

// The first release's sweeps list no files and saved no profile.
func TestForceKeepsAProfileInAnOldSweepsFolder(t *testing.T) {
	isolate(t)
	moeval(t, 0, onSweep("--keep", "8", "--limit", "1", "--out", "sweep")...)
	rewriteJSON(t, "sweep/run.json", func(record map[string]any) { delete(record, "files") })
	evalstest.Contains(t, moeval(t, statusError, onSweep("--keep", "12", "--out", "sweep", "--force")...).stderr,
		"profile.json is no file of a run")
}
