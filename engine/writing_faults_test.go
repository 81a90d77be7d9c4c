package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
)

func isEmpty(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("%s holds %v: %v", dir, entries, err)
	}
}

func TestWritingRefusesWhatItCannotState(t *testing.T) {
	plain := modeltest.Oracle(t, "qwen3_moe", "ref")
	unevenGGUF, uneven := modeltest.GGUF(t, "qwen3_moe"), modeltest.LoadFolder(t, layOut(t, "fused", 32))
	keepExperts(unevenGGUF, 1, 0, 1, 2, 3)
	for _, name := range []string{"gate.weight", "experts.gate_up_proj", "experts.down_proj"} {
		uneven.Pick("model.layers.1.mlp."+name, []int{0, 1, 2, 3})
	}
	grouped := modeltest.Folder(t, "glm4_moe")
	grouped.Config["topk_group"] = 2
	packed := modeltest.Folder(t, "qwen3_moe")
	packed.Config["quantization_config"] = map[string]any{"quant_method": "gptq", "bits": 4, "group_size": 32}
	packed.Delete("model.layers.0.mlp.gate.weight")
	packer{packed, rand.New(rand.NewPCG(1, 2)), "model.layers.0.mlp.gate", 8, 64}.gptq()
	cases := [][3]string{
		{plain, plain, "only a prune: coder"},
		{plain, "prune:6+quant:Q8_0", "rounds weights"},
		{unevenGGUF.Write(), "prune:6", "from 4 to 6 experts"},
		{uneven.Write(), "prune:6", "from 4 to 6 experts"},
		{grouped.Write(), "prune:5", "multiple of 2"},
		{packed.Write(), "prune:6", "without quantising again"},
	}
	for _, pattern := range []string{"re:.*experts.[0-3].*", "*.experts.3.*", `re:.*layers\.0\.mlp\.experts\.1.*`} {
		ref := withConfig(t, func(members string) string {
			return fmt.Sprintf(`{%s, "quantization_config": {"quant_method": "fp8", "ignore": [%q]}}`, members, pattern)
		})
		cases = append(cases, [3]string{ref, "prune:6", "by their numbers"})
	}
	for _, c := range cases {
		evalstest.Contains(t, fmt.Sprint(openGroup(t, c[0], c[1]).CheckWrite(1, t.TempDir())), c[2])
	}
	_, err := openGroup(t, plain, "prune:6").Write(t.Context(), 1, t.TempDir(), nil)
	evalstest.Contains(t, fmt.Sprint(err), "before its experts are ranked")

	uneven.Config["expert_counts"] = map[string]int{"0": 8, "1": 4, "2": 8, "3": 8}
	written := modeltest.LoadFolder(t, save(t, openGroup(t, uneven.Write(), "prune:6,random")))
	evalstest.Contains(t, fmt.Sprint(written.Config["expert_counts"]), "map[0:6 1:4 2:6 3:6]")
}

func TestWritingStaysClearOfOtherFiles(t *testing.T) {
	home, links, ref := t.TempDir(), t.TempDir(), modeltest.Folder(t, "mixtral").Write()
	t.Setenv("HF_HUB_CACHE", filepath.Join(home, "hub"))
	for name, target := range map[string]string{"ref": ref, "home": home, "nowhere": filepath.Join(ref, "absent")} {
		testenv.Symlink(t, target, filepath.Join(links, name))
	}
	models, file := openGroup(t, ref, "prune:6,random"), evalstest.File(t, "notes.txt", "mine")
	for dir, cause := range map[string]string{
		ref:                        "is the ref",
		ref + "/a/b":               "lies in the ref",
		filepath.Dir(ref):          "holds the",
		links + "/ref/a":           "lies in the ref",
		links + "/absent/../ref/a": "lies in the ref",
		home:                       "holds the Hub cache",
		links + "/home/hub/a":      "lies in the Hub cache",
		links + "/nowhere":         "leads nowhere",

		links + "/ref/../" + filepath.Base(ref) + "/a": "lies in the ref",

		file: "is a file", file + "/a": "is a file", filepath.Dir(file): "holds notes.txt", "": "name a folder",
	} {
		_, err := models.Write(t.Context(), 1, dir, nil)
		evalstest.Contains(t, fmt.Sprint(models.CheckWrite(1, dir)), cause)
		evalstest.Contains(t, fmt.Sprint(err), cause)
	}
	isEmpty(t, home)

	gguf := modeltest.GGUF(t, "mixtral").Write()
	evalstest.Must(t, openGroup(t, gguf, "prune:6").CheckWrite(1, filepath.Join(filepath.Dir(gguf), "beside")))
}

func TestParentOfALinkIsItsTargets(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a system that follows a link before the .. after it")
	}
	ref, links := modeltest.GGUF(t, "mixtral").Write(), t.TempDir()
	home := filepath.Dir(ref)
	evalstest.Must(t, os.Mkdir(home+"/inner", 0o777))
	evalstest.Must(t, os.Symlink(home+"/inner", links+"/link"))
	models := openGroup(t, links+"/link/../"+filepath.Base(ref), "prune:6,random")
	evalstest.Contains(t, fmt.Sprint(models.CheckWrite(1, home)), "holds the ref")
	path, err := models.Write(t.Context(), 1, links+"/link/../pruned", nil)
	evalstest.Must(t, err)
	for _, written := range []string{path, filepath.Join(home, "pruned", filepath.Base(path))} {
		_, err := os.Stat(written)
		evalstest.Must(t, err)
	}
}

func TestFailedWritingLeavesNothing(t *testing.T) {
	ref, parent := modeltest.Folder(t, "mixtral").WriteFolder(3), t.TempDir()
	models := openGroup(t, ref, "prune:6,random")
	for _, stop := range []float64{0.2, 1} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := models.Write(ctx, 1, filepath.Join(parent, "a", "b"), func(done float64) {
			if done >= stop {
				cancel()
			}
		})
		cancel()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		isEmpty(t, parent)
	}
	evalstest.Must(t, os.Remove(filepath.Join(ref, "tokenizer.json")))
	_, err := models.Write(t.Context(), 1, parent, nil)
	evalstest.Contains(t, fmt.Sprint(err), "does not read back")
	isEmpty(t, parent)
}

func TestWritingKeepsAFileThatAppearsMeanwhile(t *testing.T) {
	models, dir := openGroup(t, modeltest.Oracle(t, "mixtral", "ref"), "prune:6,random"), t.TempDir()
	mine := filepath.Join(dir, "config.json")
	_, err := models.Write(t.Context(), 1, dir,
		func(float64) { evalstest.Must(t, os.WriteFile(mine, []byte("mine"), 0o666)) })
	evalstest.Contains(t, fmt.Sprint(err), "is not replaced")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || string(evalstest.Read(t, mine)) != "mine" {
		t.Errorf("the folder holds %v", entries)
	}
}
