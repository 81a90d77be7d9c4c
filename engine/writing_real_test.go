//go:build real

package engine_test

import (
	"math"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/testenv"
)

func TestRealLlamaCppScoresWrittenFilesAsTheirViews(t *testing.T) {
	program := testenv.Program(t, "llama-perplexity")
	text := evalstest.File(t, "text.txt", strings.Repeat(strings.Join(evalstest.Texts(t), " "), 2))
	perplexity := func(t *testing.T, file string, source *modeltest.Model) float64 {
		var match [][]byte
		// After so short a run, the program may exit before its logging thread has printed the last lines.
		for try := 1; match == nil; try++ {
			output, err := exec.CommandContext(t.Context(), program, "-m", file, "-f", text, "-c", "64", "-b", "64",
				"--chunks", "2", "-t", "1", "-ctk", "f32", "-ctv", "f32", "-fa", "off").CombinedOutput()
			// An older llama.cpp may also ask for a tensor that its own converter has since stopped writing.
			missing := regexp.MustCompile(`missing tensor '([^']*)'`).FindSubmatch(output)
			outdated := missing != nil && !source.Has(string(missing[1]))
			if outdated || strings.Contains(string(output), "unknown model architecture") {
				t.Skipf("needs a llama.cpp that knows %s", path.Base(t.Name()))
			}
			match = regexp.MustCompile(`Final estimate: PPL = ([\d.]+)`).FindSubmatch(output)
			if err != nil || match == nil && try == 20 {
				t.Fatalf("%v\n%s", err, output)
			}
		}
		value, err := strconv.ParseFloat(string(match[1]), 64)
		evalstest.Must(t, err)
		return value
	}
	for _, name := range routedOracles(t) {
		if filepath.Ext(name) != ".gguf" {
			continue
		}
		t.Run(filepath.Dir(name), func(t *testing.T) {
			// With weights in F32, llama.cpp rounds no activations.
			model := modeltest.GGUF(t, filepath.Dir(name))
			for _, tensor := range model.Tensors {
				model.Encode(tensor.Name, "F32")
			}
			const coder = "prune:6,random"
			ref := model.WriteSplitGGUF(2, false)[0]
			settings := evalstest.Settings(t, ref, coder)
			settings.Data, settings.Context, settings.Limit = []task.Source{{Path: text}}, 64, 2
			folders, err := evalstest.Try(t, settings, "llama.cpp")
			evalstest.Must(t, err)
			view, got := folders[0].Document.KLD.LlamaCpp, perplexity(t, save(t, openGroup(t, ref, coder)), model)
			t.Logf("llama.cpp has %v, the view %v and its ref %v", got, view.PPLCoder.Value, view.PPLRef.Value)
			tolerance := 1e-4
			if filepath.Dir(name) == "gpt_oss" { // whose YaRN ramp llama.cpp rounds
				tolerance = 2e-3
			}
			if !(math.Abs(got/view.PPLCoder.Value-1) <= tolerance) {
				t.Errorf("that is more than %v apart", tolerance)
			}
		})
	}
}
