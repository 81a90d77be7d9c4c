package container

import (
	"maps"
	"slices"
	"testing"
)

func TestAFileCutIntoParts(t *testing.T) {
	model := smallModel(t)
	whole := ggufBytes(model)
	// The cuts fall in the header, and in a tensor.
	first, second, third := whole[:30], whole[30:len(whole)-70], whole[len(whole)-70:]
	numbered := fileSet{"a.gguf.part1of3": first, "a.gguf.part2of3": second, "a.gguf.part3of3": third}
	lettered := fileSet{"a.gguf-split-a": first, "a.gguf-split-b": second, "a.gguf-split-c": third}
	for _, folder := range []fileSet{numbered, lettered} {
		for name := range folder {
			wantModel(t, must(folder.open(name)), model)
		}
	}
	shards := splitFiles(model, 2, false)
	const last = "model-00002-of-00002.gguf"
	shards[last+".part1of2"], shards[last+".part2of2"] = shards[last][:100], shards[last][100:]
	delete(shards, last)
	wantModel(t, must(shards.open("model-00001-of-00002.gguf")), model)
	wantModel(t, must(shards.open(last+".part2of2")), model)

	for phrase, change := range map[string]func(fileSet){
		"a.gguf.part2of3: part 2 of 3 is missing": func(f fileSet) { delete(f, "a.gguf.part2of3") },
		"cut off":                  func(f fileSet) { f["a.gguf.part2of3"] = second[:len(second)-40] },
		"download the parts again": func(f fileSet) { f["a.gguf.part2of3"] = slices.Concat(second, make([]byte, 40)) },
	} {
		changed := maps.Clone(numbered)
		change(changed)
		folder := &remoteFolder{MapFS: changed.folder()}
		_, err := openIn(folder, "a.gguf.part1of3")
		wantError(t, err, phrase)
		if open := folder.open.Load(); open != 0 {
			t.Errorf("%d files stay open", open)
		}
	}
}
