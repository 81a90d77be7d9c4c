package container

import (
	"encoding/binary"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
)

func ggufBytes(model *modeltest.Model) []byte {
	return must(os.ReadFile(model.WriteGGUF()))
}

// rawTensor is a tensor's entry as the file has it, with the innermost extent first.
type rawTensor struct {
	name    string
	extents []uint64
	id      uint32
	offset  uint64
}

func fields(file []byte, values ...any) []byte {
	for _, value := range values {
		if text, ok := value.(string); ok {
			file = append(binary.LittleEndian.AppendUint64(file, uint64(len(text))), text...)
		} else {
			file = must(binary.Append(file, binary.LittleEndian, value))
		}
	}
	return file
}

// rawGGUF builds a file field by field, with zeros for data.
func rawGGUF(dataBytes int, keys [][]any, tensors ...rawTensor) []byte {
	file := fields([]byte("GGUF"), uint32(3), uint64(len(tensors)), uint64(len(keys)))
	for _, key := range keys {
		file = fields(file, key...)
	}
	for _, tensor := range tensors {
		file = fields(file, tensor.name, uint32(len(tensor.extents)), tensor.extents, tensor.id, tensor.offset)
	}
	return append(file, make([]byte, -len(file)&31+dataBytes)...)
}

func TestGGUFMetadata(t *testing.T) {
	model, want := smallModel(t), map[string]any{"general.architecture": "llama"}
	for key, pair := range map[string][2]any{
		"u8": {uint8(200), int64(200)}, "i8": {int8(-3), int64(-3)}, "u16": {uint16(65535), int64(65535)},
		"i16": {int16(-300), int64(-300)}, "u32": {uint32(math.MaxUint32), int64(math.MaxUint32)},
		"i32": {int32(-1), int64(-1)},
		"u64": {uint64(math.MaxUint64), int64(-1)}, "i64": {int64(-1 << 40), int64(-1 << 40)},
		"f32": {float32(0.25), 0.25}, "f64": {0.1, 0.1}, "bool": {true, true}, "text": {"é\x00\xff", "é\x00\xff"},
		"integers": {[]int16{-1, 2}, []int64{-1, 2}}, "floats": {[]float32{1.5}, []float64{1.5}},
		"bools": {[]bool{false, true}, []bool{false, true}}, "texts": {[]string{"", "a"}, []string{"", "a"}},
		"none": {[]uint32{}, []int64{}}, "general.alignment": {uint32(512), int64(512)},
	} {
		model.Metadata[key], want[key] = pair[0], pair[1]
	}
	model.Encode("t1", "Q4_0")
	model.Add("scalar", nil, []float32{3})
	model.Add("empty", []int{0, 4}, nil)
	model.Add("integers", []int{3}, nil).Type = "I32"
	file := ggufBytes(model)
	for _, version := range []byte{2, 3} {
		file[4] = version
		set := must(fileSet{"a.gguf": file}.open("a.gguf"))
		if !reflect.DeepEqual(set.Metadata, want) {
			t.Errorf("metadata %v, want %v", set.Metadata, want)
		}
		wantModel(t, set, model)
		if set.Tensors["integers"].Format != nil || set.Tensors["t1"].Format.Name != "Q4_0" {
			t.Error("wrong formats")
		}
	}
}

func TestGGUFFaults(t *testing.T) {
	const f32, q4K, q2, fp8 = 0, 12, 42, 43
	row, square := []uint64{8}, []uint64{128, 32}
	key := func(values ...any) []byte { return rawGGUF(64, [][]any{values}) }
	for name, test := range map[string]struct {
		file  []byte
		parts []string
	}{
		"big-endian":   {[]byte("GGUF\x00\x00\x00\x03"), []string{"big-endian"}},
		"version 1":    {[]byte("GGUF\x01\x00\x00\x00"), []string{"version 1"}},
		"version 4":    {[]byte("GGUF\x04\x00\x00\x00"), []string{"version 4"}},
		"tensor count": {fields([]byte("GGUF"), uint32(3), uint64(1<<62), uint64(0)), []string{"tensors", "limit"}},
		"key count":    {fields([]byte("GGUF"), uint32(3), uint64(0), uint64(1<<62)), []string{"keys", "limit"}},
		"long string":  {key("k", uint32(typeString), uint64(1<<63)), []string{"string", "limit"}},
		"long array":   {key("k", uint32(typeArray), uint32(typeInt64), uint64(1<<61)), []string{"array", "limit"}},
		"nested array": {key("k", uint32(typeArray), uint32(typeArray), uint64(1)), []string{`"k"`, "array of arrays"}},
		"value type":   {key("k", uint32(13)), []string{`"k"`, "type 13"}},
		"alignment 0":  {key("general.alignment", uint32(typeUint32), uint32(0)), []string{"general.alignment"}},
		"alignment 24": {key("general.alignment", uint32(typeUint32), uint32(24)), []string{"general.alignment"}},
		"doubled key": {rawGGUF(0, [][]any{{"k", uint32(typeBool), true}, {"k", uint32(typeBool), true}}),
			[]string{`"k"`, "twice"}},

		"doubled tensor": {rawGGUF(96, nil, rawTensor{"a", row, f32, 0}, rawTensor{"b", row, f32, 32},
			rawTensor{"a", row, f32, 64}),
			[]string{`"a"`, "twice"}},
		"doubled entry": {rawGGUF(32, nil, rawTensor{"a", row, f32, 0}, rawTensor{"a", row, f32, 0}),
			[]string{`"a"`, "twice"}},
		"overlap": {rawGGUF(64, nil, rawTensor{"a", []uint64{16}, f32, 0}, rawTensor{"b", row, f32, 32}),
			[]string{`"a" overlaps "b"`}},
		"gap": {rawGGUF(96, nil, rawTensor{"a", row, f32, 0}, rawTensor{"b", row, f32, 64}),
			[]string{`"a" has 64 bytes`}},
		"misaligned": {rawGGUF(96, nil, rawTensor{"a", []uint64{1}, f32, 0}, rawTensor{"b", row, f32, 4}),
			[]string{`"b" does not start on a multiple of 32`}},
		"late start": {rawGGUF(64, nil, rawTensor{"a", row, f32, 32}), []string{`"a" starts 32 bytes`}},
		"offset":     {rawGGUF(32, nil, rawTensor{"a", row, f32, math.MaxUint64 - 31}), []string{`"a"`, "offset"}},
		"overflow": {rawGGUF(0, nil, rawTensor{"a", []uint64{1 << 32, 1 << 32}, f32, 0}),
			[]string{`"a"`, "impossibly large"}},
		"hidden by 0": {rawGGUF(0, nil, rawTensor{"a", []uint64{1 << 63, 0}, f32, 0}),
			[]string{`"a"`, "impossibly large"}},
		"dimensions": {rawGGUF(0, nil, rawTensor{"a", make([]uint64, 9), f32, 0}), []string{`"a"`, "9 dimensions"}},
		"partial block": {rawGGUF(144, nil, rawTensor{"a", []uint64{128, 2}, q4K, 0}),
			[]string{`"a"`, "128", "Q4_K", "256"}},
		"unknown type": {rawGGUF(32, nil, rawTensor{"a", row, 142, 0}),
			[]string{`"a"`, "type 142", "PQ2_0", "PrismML"}},
		"partial bundle": {rawGGUF(216, nil, rawTensor{"a", []uint64{32, 6, 2}, 220, 0}),
			[]string{`"a"`, "6 rows", "IQ4_NL_R4", "4 at a time"}},
		"no row scales": {rawGGUF(2*136, nil, rawTensor{"a", []uint64{256, 2}, 144, 0}), []string{`"a"`, "cut off"}},

		"other type 42": {rawGGUF(1088+32, nil, rawTensor{"a", square, q2, 0}, rawTensor{"b", row, f32, 1088}),
			[]string{`"a"`, "PrismML", "1088", "1152"}},
		"other type 42, last": {rawGGUF(1088, nil, rawTensor{"a", square, q2, 0}), []string{`"a"`, "PrismML"}},
		"other type 43": {rawGGUF(4224+32, nil, rawTensor{"a", square, fp8, 0}, rawTensor{"b", row, f32, 4224}),
			[]string{`"a"`, "MXFP8", "4224", "4096"}},
		"other type 43, last": {rawGGUF(4224, nil, rawTensor{"a", square, fp8, 0}), []string{`"a"`, "MXFP8"}},
		"unknown type 43, last": {rawGGUF(5000, nil, rawTensor{"a", square, fp8, 0}),
			[]string{`"a"`, "5000", "layout"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fileSet{"a.gguf": test.file}.open("a.gguf")
			wantError(t, err, append(test.parts, "models/a.gguf: ")...)
		})
	}

	for name, test := range map[string]struct {
		file []byte
		want string
	}{
		"type 42": {rawGGUF(2*1152, nil, rawTensor{"a", square, q2, 0}, rawTensor{"b", square, q2, 1152}),
			"Q2_0"},
		"type 43": {rawGGUF(2*4096, nil, rawTensor{"b", square, fp8, 4096}, rawTensor{"a", square, fp8, 0}),
			"F8_E4M3"},
		"no padding":     {rawGGUF(4, nil, rawTensor{"a", []uint64{1}, f32, 0}), "F32"},
		"trailing bytes": {rawGGUF(4096, nil, rawTensor{"a", row, f32, 0}), "F32"},
	} {
		if set, err := (fileSet{"a.gguf": test.file}).open("a.gguf"); err != nil || set.Tensors["a"].Type != test.want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// In a large file, a false length passes the test against the file's size.
func TestFalseLengthsAllocateLittle(t *testing.T) {
	for name, start := range map[string][]byte{
		"tensors.gguf": fields([]byte("GGUF"), uint32(3), uint64(maxTensors), uint64(0), uint64(1<<30)),
		"array.gguf": rawGGUF(0,
			[][]any{{"k", uint32(typeArray), uint32(typeString), uint64(maxMetadataValues), uint64(1 << 30)}}),
		singleName: fields(nil, uint64(3<<30), []byte("{")),
		indexName:  []byte("{"),
	} {
		folder := &remoteFolder{MapFS: fileSet{name: start}.folder(), size: 1 << 40}
		if !strings.HasSuffix(name, ".gguf") {
			name = ""
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := openIn(folder, name)
		runtime.ReadMemStats(&after)
		wantError(t, err, "limit")
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
			t.Errorf("%d bytes allocated before: %v", allocated, err)
		}
	}
}

const (
	shard1 = "model-00001-of-00003.gguf"
	shard2 = "model-00002-of-00003.gguf"
	shard3 = "model-00003-of-00003.gguf"
)

func splitFiles(model *modeltest.Model, shards int, emptyFirst bool) fileSet {
	return readFiles(filepath.Dir(model.WriteSplitGGUF(shards, emptyFirst)[0]))
}

func TestAnyShardOpensTheWholeModel(t *testing.T) {
	model := modeltest.LoadGGUF(t, modeltest.Oracle(t, "mixtral", "ref.gguf"))
	single := openPath(t, modeltest.Oracle(t, "mixtral", "ref.gguf"))
	paths := append(model.WriteSplitGGUF(3, true), model.WriteSplitGGUF(2, false)...)
	for _, path := range append(paths, model.WriteSplitGGUF(1, false)...) {
		set := openPath(t, path)
		wantModel(t, set, model)
		if !reflect.DeepEqual(set.Metadata, single.Metadata) || !strings.Contains(set.Files[0].Path, "-00001-of-") {
			t.Errorf("%s: other metadata, or %s comes first", path, set.Files[0].Path)
		}
	}
}

func TestSplitFaults(t *testing.T) {
	model := smallModel(t)
	good := splitFiles(model, 3, true)
	smaller := smallModel(t)
	smaller.Delete("t0")
	for name, test := range map[string]struct {
		change func(fileSet)
		parts  []string
	}{
		"first missing": {func(f fileSet) { delete(f, shard1) }, []string{shard1, "shard 1 of 3 is missing"}},
		"last missing":  {func(f fileSet) { delete(f, shard3) }, []string{shard3, "shard 3 of 3 is missing"}},
		"cut off":       {func(f fileSet) { f[shard3] = f[shard3][:500] }, []string{shard3, "cut off"}},
		"doubled":       {func(f fileSet) { f[shard3] = f[shard2] }, []string{shard3, "is shard 2 of 3"}},
		"whole model":   {func(f fileSet) { f[shard3] = ggufBytes(model) }, []string{shard3, "not part of a split"}},
		"other count": {func(f fileSet) { f[shard3] = splitFiles(model, 4, true)["model-00003-of-00004.gguf"] },
			[]string{shard3, "is shard 3 of 4"}},
		"other model": {func(f fileSet) {
			f[shard3] = splitFiles(smaller, 3, true)[shard3]
		}, []string{shard3 + ": is from another model"}},
		"other split": {func(f fileSet) {
			f[shard3] = splitFiles(model, 3, false)[shard3]
		}, []string{"hold 5 tensors, not the 6"}},
		"shared tensor": {func(f fileSet) {
			f[shard1] = splitFiles(model, 3, false)[shard1]
		}, []string{shard1, shard2, `"t0"`}},
	} {
		t.Run(name, func(t *testing.T) {
			changed := maps.Clone(good)
			test.change(changed)
			folder := &remoteFolder{MapFS: changed.folder()}
			_, err := openIn(folder, shard2)
			wantError(t, err, test.parts...)
			if open := folder.open.Load(); open != 0 {
				t.Errorf("%d files stay open", open)
			}
		})
	}
	_, err := fileSet{"renamed.gguf": good[shard2]}.open("renamed.gguf")
	wantError(t, err, "renamed.gguf", "-00002-of-00003.gguf")
}
