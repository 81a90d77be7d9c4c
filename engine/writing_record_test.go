package engine_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/metrics/moe"
)

// checkRecord takes that of a model whose 4 layers each keep the same experts.
func checkRecord(t *testing.T, text []byte, steps, experts int, kept ...int32) {
	t.Helper()
	var record struct {
		Source string
		Steps  []struct{ Criterion string }
		Layers []moe.Selection
	}
	evalstest.Must(t, json.Unmarshal(text, &record))
	var want []moe.Selection
	for layer := range 4 {
		want = append(want, moe.Selection{Layer: layer, Experts: experts, Kept: kept})
	}
	if !reflect.DeepEqual(record.Layers, want) || record.Source != "Tiny-F32" || len(record.Steps) != steps ||
		record.Steps[0].Criterion != "frequency" {
		t.Errorf("the record is %s", text)
	}
}

func TestFolderThatIsPrunedTwiceNamesTheOriginalsExperts(t *testing.T) {
	const head, body = "---\r\nlicense: mit\r\n---\r\n", "# Tiny\n\n---\nIt scores 80.\n"
	model := modeltest.Folder(t, "qwen3_moe")
	model.Files["README.md"] = []byte(head + body)
	once := save(t, keeping(t, model.Write(), 0, 1, 2, 4, 5, 7))
	first := evalstest.Read(t, filepath.Join(once, "moeval_pruning.json"))
	checkRecord(t, first, 1, 8, 0, 1, 2, 4, 5, 7)

	models := keeping(t, once, 1, 3, 4, 5)
	evalstest.Contains(t, models.Preview(1).RefPruning, "6 of the 8 experts")
	twice := save(t, models)
	checkRecord(t, evalstest.Read(t, filepath.Join(twice, "moeval_pruning.json")), 2, 8, 1, 4, 5, 7)
	card := string(evalstest.Read(t, filepath.Join(twice, "README.md")))
	if !strings.HasPrefix(card, head+"\n> **This model is pruned.** It keeps 4 of the 8 experts") ||
		!strings.HasSuffix(card, "\n\n"+body) || strings.Count(card, "This model is pruned") != 1 {
		t.Errorf("the card is %q", card)
	}
	if warnings := inspect(t, twice).Warnings; len(warnings) > 0 {
		t.Error(warnings)
	}

	// The first is what another tool leaves, if it prunes further and copies the small files.
	for cause, record := range map[string][]byte{"lists other experts": first, "is damaged": []byte("{")} {
		evalstest.Must(t, os.WriteFile(filepath.Join(twice, "moeval_pruning.json"), record, 0o666))
		models = keeping(t, twice, 0, 2, 3)
		checkRecord(t, evalstest.Read(t, filepath.Join(save(t, models), "moeval_pruning.json")), 1, 4, 0, 2, 3)
		evalstest.Contains(t, fmt.Sprint(models.Warnings), cause)
	}
}

func TestSplitGGUFThatIsPrunedTwiceHasOneMark(t *testing.T) {
	model := modeltest.GGUF(t, "qwen3_moe")
	model.Metadata["general.name"] = "Tiny"
	dir := t.TempDir()
	for index, shard := range model.WriteSplitGGUF(2, true) {
		evalstest.Must(t, os.Rename(shard, filepath.Join(dir, fmt.Sprintf("Tiny-F32-%05d-of-00002.gguf", index+1))))
	}
	models := keeping(t, save(t, keeping(t, dir, 0, 1, 2, 4, 5, 7)), 1, 3, 4, 5)
	path := save(t, models)
	entries, err := os.ReadDir(filepath.Dir(path))
	evalstest.Must(t, err)
	var names []string
	var bytes int64
	for _, entry := range entries {
		content := evalstest.Read(t, filepath.Join(filepath.Dir(path), entry.Name()))
		names, bytes = append(names, entry.Name()), bytes+int64(len(content))
		if strings.Contains(string(content), "6of8") || strings.Contains(string(content), "6 of the 8") {
			t.Errorf("%s still tells of 6 experts", entry.Name())
		}
	}
	want := []string{"Tiny-PrunedFreq4of8-F32-00001-of-00002.gguf", "Tiny-PrunedFreq4of8-F32-00002-of-00002.gguf"}
	if !slices.Equal(names, want) || filepath.Base(path) != want[0] || models.Preview(1).Bytes != bytes {
		t.Errorf("%v take %d bytes, and the preview is %+v", names, bytes, models.Preview(1))
	}
	metadata := modeltest.LoadGGUF(t, path).Metadata
	checkRecord(t, []byte(metadata["moeval.pruning"].(string)), 2, 8, 1, 4, 5, 7)
	if name, tags := metadata["general.name"], metadata["general.tags"]; name != "Tiny PrunedFreq4of8" ||
		!reflect.DeepEqual(tags, []string{"pruned"}) {
		t.Errorf("it is %q, with the tags %q", name, tags)
	}
}
