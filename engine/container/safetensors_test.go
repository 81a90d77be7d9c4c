package container

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestSafetensorsHeader(t *testing.T) {
	header := ` { "__metadata__": {"note": "}\"", "deep": [null, {"x": -1.5e3}]},
		"\u00e9\/": {"shape": [ 2, 3 ], "data_offsets": [4, 10], "dtype": "F8_E4M3", "more": true},
		"scalar": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]},
		"empty": {"dtype": "I64", "shape": [0, 7], "data_offsets": [4, 4]},
		"nibbles": {"dtype": "F4", "shape": [4], "data_offsets": [10, 12]} }   `
	set := must(fileSet{singleName: rawSafetensors(header, 12)}.open(""))
	got := set.Tensors["é/"]
	if len(set.Tensors) != 4 || got.Offset != int64(8+len(header)+4) || got.Bytes != 6 ||
		!slices.Equal(got.Shape, []int{2, 3}) {
		t.Errorf("%d tensors, with %+v", len(set.Tensors), got)
	}
	if got.Type != "F8_E4M3" || got.Format != nil || set.Tensors["scalar"].Format.Name != "F32" {
		t.Error("wrong formats")
	}
}

func TestSafetensorsFaults(t *testing.T) {
	entry := func(name, dtype, shape, offsets string) string {
		return `"` + name + `":{"dtype":"` + dtype + `","shape":[` + shape + `],"data_offsets":[` + offsets + `]}`
	}
	first := entry("a", "U8", "4", "0,4")
	for _, test := range [][2]string{ // the header's members over 8 bytes of data, and part of the message
		{first + "," + entry("a", "U8", "4", "4,8"), `"a" is listed twice`},
		{first + "," + entry("b", "U8", "6", "2,8"), `"a" overlaps "b"`},
		{first + "," + entry("b", "U8", "2", "6,8"), `"a" has 6 bytes before "b"`},
		{first, "4 bytes after its last tensor"},
		{entry("a", "F32", "3", "0,8"), `"a" has 8 bytes, but F32 of shape [3] takes 12`},
		{entry("a", "F4", "17", "0,8"), "takes 9"},
		{entry("a", "Q4_0", "8", "0,8"), `"a" has the unknown dtype "Q4_0"`},
		{entry("a", "U8", "8", "8,0"), `"a" has the impossible data_offsets`},
		{entry("a", "U8", "8", "18446744073709551607,18446744073709551615"), "impossible data_offsets"},
		{entry("a", "U8", "4294967296,4294967296", "0,0"), `"a" has the impossibly large shape`},
		{entry("a", "U8", "18446744073709551624", "0,8"), "fits 64 bits"},
		{entry("a", "U8", "-8", "0,8"), "a whole number"},
		{entry("a", "U8", "8.5", "0,8"), `"a" has a damaged entry`},
		{entry("a", "U8", "8", "0"), "two data_offsets"},
		{entry("a", "U8", "1,1,1,1,1,1,1,1,8", "0,8"), "at most 8 numbers"},
		{entry(strings.Repeat("a", 2000), "U8", "8", "0,8"), "at most 1024 bytes"},
		{entry(`\q`, "U8", "8", "0,8"), "valid escapes"},
		{`"a":{"dtype":"U8","data_offsets":[0,1]}`, "one shape"},
		{first + ",", "damaged"},
		{first + "} {", "nothing more"},
		{`"__metadata__":` + strings.Repeat("[", 1<<20), "levels of nesting"},
	} {
		_, err := fileSet{singleName: rawSafetensors("{"+test[0]+"}", 8)}.open("")
		wantError(t, err, "models/model.safetensors: ", test[1])
	}
}

const (
	part1 = "model-00001-of-00003.safetensors"
	part2 = "model-00002-of-00003.safetensors"
	part3 = "model-00003-of-00003.safetensors"
)

func (f fileSet) rename(from, to string) {
	f[to] = f[from]
	delete(f, from)
}

func (f fileSet) delete(names ...string) {
	for _, name := range names {
		delete(f, name)
	}
}

func (f fileSet) editIndex(from, to string) {
	f[indexName] = bytes.ReplaceAll(f[indexName], []byte(from), []byte(to))
}

func TestFoldersAsPeopleHaveThem(t *testing.T) {
	model := smallModel(t)
	sharded, single := readFiles(model.WriteFolder(3)), readFiles(model.WriteFolder(1))[singleName]
	for name, change := range map[string]func(fileSet){
		"sharded":  func(fileSet) {},
		"no index": func(f fileSet) { f.delete(indexName) },
		"no index, any names": func(f fileSet) {
			f.delete(indexName)
			f.rename(part1, "a.safetensors")
			f.rename(part2, "b.safetensors")
			f.rename(part3, "c.safetensors")
		},
		"counted from 0": func(f fileSet) {
			f.delete(indexName)
			f.rename(part3, "model-00000-of-00003.safetensors")
		},
		"consolidated":           func(f fileSet) { f["consolidated.safetensors"] = single },
		"consolidated, no index": func(f fileSet) { f.delete(indexName); f["consolidated.safetensors"] = single },
		"consolidated's index":   func(f fileSet) { f.delete(indexName); f["consolidated"+indexSuffix] = nil },
		"consolidated alone":     func(f fileSet) { clear(f); f["consolidated.safetensors"] = single },
		"macOS twins":            func(f fileSet) { f.delete(indexName); f["._"+part1] = []byte("junk") },
		"a pickle too":           func(f fileSet) { f["pytorch_model.bin"] = nil },
		"an unlisted file":       func(f fileSet) { f["speech.safetensors"] = nil },
		"a copied index":         func(f fileSet) { f.delete(part1, part2, part3); f[singleName] = single },
		"an index from Windows": func(f fileSet) {
			f.editIndex(",", ",\r\n")
			f[indexName] = slices.Concat([]byte("\ufeff"), f[indexName])
		},
		"a subfolder": func(f fileSet) { f.rename(part1, "more/"+part1); f.editIndex(part1, "./more/"+part1) },
	} {
		t.Run(name, func(t *testing.T) {
			folder := maps.Clone(sharded)
			change(folder)
			set, err := folder.open("")
			if err != nil {
				t.Fatal(err)
			}
			wantModel(t, set, model)
		})
	}
}

func TestFolderFaults(t *testing.T) {
	model := smallModel(t)
	sharded, single := readFiles(model.WriteFolder(3)), readFiles(model.WriteFolder(1))[singleName]
	only := func(name string) func(fileSet) { return func(f fileSet) { clear(f); f[name] = nil } }
	for name, test := range map[string]struct {
		change func(fileSet)
		parts  []string
	}{
		"missing":     {func(f fileSet) { f.delete(part2) }, []string{part2, "missing"}},
		"all missing": {func(f fileSet) { f.delete(part1, part2, part3) }, []string{part1, "missing"}},
		"missing, no index": {func(f fileSet) { f.delete(part3, indexName) },
			[]string{part3, "shard 3 of 3 is missing"}},
		"doubled": {func(f fileSet) { f[part3] = f[part1] }, []string{part3, `"t0" is also in`, part1}},
		"copied, no index": {func(f fileSet) {
			f.delete(indexName)
			f["copy.safetensors"] = f[part1]
		}, []string{"copy.safetensors", part1}},
		"foreign, no index": {func(f fileSet) { f.delete(indexName); f["model-00002-of-00004.safetensors"] = nil },
			[]string{"00004.safetensors: is from another split"}},
		"swapped": {func(f fileSet) {
			f[part1], f[part2] = f[part2], f[part1]
		}, []string{part1, `"t2" belongs in ` + part2}},
		"unlisted tensor": {func(f fileSet) { f.editIndex(`"t3"`, `"u3"`) }, []string{part2, `"t3" is not listed`}},
		"unlisted shard": {func(f fileSet) { f.editIndex(`,"t4":"`+part3+`","t5":"`+part3+`"`, "") },
			[]string{part3, `"t4" is not listed`}},
		"absent tensor": {func(f fileSet) {
			f.editIndex(`"t3"`, `"u":"`+part2+`","t3"`)
		}, []string{part2, `"u" is missing`}},
		"listed twice": {func(f fileSet) { f.editIndex(`"t3"`, `"t2"`) }, []string{indexName, `"t2" twice`}},
		"outside": {func(f fileSet) {
			f.editIndex(part1, "../"+part1)
		}, []string{indexName, "no file within the folder"}},
		"index cut off": {func(f fileSet) { f[indexName] = f[indexName][:100] }, []string{indexName, "cut off"}},
		"no weight_map": {func(f fileSet) { f[indexName] = []byte("{}") }, []string{indexName, "weight_map"}},
		"two indexes": {func(f fileSet) {
			f.rename(indexName, "a"+indexSuffix)
			f["b"+indexSuffix] = nil
		}, []string{"a" + indexSuffix}},
		"whole and cut":  {func(f fileSet) { f[singleName] = single }, []string{"both model.safetensors and", part1}},
		"only a pickle":  {only("pytorch_model.bin"), []string{"models/pytorch_model.bin", "save_pretrained"}},
		"only a GGUF":    {only("a.gguf"), []string{"such as models/a.gguf"}},
		"only a LoRA":    {only("adapter_model.safetensors"), []string{"merge"}},
		"only the setup": {only("config.json"), []string{"no .safetensors"}},
	} {
		t.Run(name, func(t *testing.T) {
			changed := maps.Clone(sharded)
			test.change(changed)
			folder := &remoteFolder{MapFS: changed.folder()}
			_, err := openIn(folder, "")
			wantError(t, err, test.parts...)
			if open := folder.open.Load(); open != 0 {
				t.Errorf("%d files stay open", open)
			}
		})
	}
}
