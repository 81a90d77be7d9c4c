package container

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

// checkOutcome holds whatever was opened to the package's promises.
func checkOutcome(t *testing.T, folder fileSet, name string) {
	set, err := folder.open(name)
	if err != nil {
		if message := err.Error(); !strings.HasPrefix(message, "models") || strings.Contains(message, "\n") {
			t.Fatalf("badly formed message: %q", message)
		}
		return
	}
	used := map[*File]int64{}
	for _, tensor := range set.Tensors {
		used[tensor.File] += tensor.Bytes
		if tensor.Offset < 8 || tensor.Bytes < 0 || tensor.Offset+tensor.Bytes > tensor.File.Size ||
			used[tensor.File] > tensor.File.Size {
			t.Fatalf("%+v does not fit its file", tensor)
		}
		weights := 1
		for _, extent := range tensor.Shape {
			weights *= extent
		}
		if tensor.Format == nil || weights == 0 {
			continue
		}
		columns := int(tensor.rowLength())
		if int64(weights/columns*tensor.Format.Bytes(columns)) != tensor.Bytes {
			t.Fatalf("%+v has the wrong size", tensor)
		}
	}
	if _, err := set.Fingerprint(); err != nil {
		t.Fatal(err)
	}
}

func FuzzGGUF(f *testing.F) {
	model := smallModel(f)
	model.Metadata["texts"], model.Metadata["numbers"], model.Metadata["real"] = []string{"a", "b"}, []int32{1},
		float32(1)
	for _, name := range model.Names() {
		model.Encode(name, "Q4_0")
	}
	shards := splitFiles(model, 3, true)
	f.Add(ggufBytes(model))
	f.Add(shards[shard2])
	f.Add(rawGGUF(64, [][]any{{"general.alignment", uint32(typeUint32), uint32(8)}},
		rawTensor{"a", []uint64{128}, 42, 0}))
	f.Fuzz(func(t *testing.T, data []byte) {
		testenv.Bound(t)
		checkOutcome(t, fileSet{"a.gguf": data}, "a.gguf")
		checkOutcome(t, fileSet{shard1: shards[shard1], shard2: data, shard3: shards[shard3]}, shard1)
	})
}

func FuzzSafetensors(f *testing.F) {
	f.Add(`{"a":{"dtype":"BF16","shape":[2,2],"data_offsets":[0,8]},`+
		`"b":{"dtype":"U8","shape":[],"data_offsets":[8,9]}}`, uint8(9))
	f.Add(`{"__metadata__":{"format":"pt"},"\u00e9":{"dtype":"F4","shape":[0],"data_offsets":[0,0]}}  `, uint8(0))
	f.Fuzz(func(t *testing.T, header string, dataBytes uint8) {
		testenv.Bound(t)
		checkOutcome(t, fileSet{singleName: rawSafetensors(header, int(dataBytes))}, "")
		checkOutcome(t, fileSet{singleName: []byte(header)}, "")
	})
}

func FuzzIndex(f *testing.F) {
	folder := readFiles(smallModel(f).WriteFolder(3))
	f.Add(folder[indexName])
	f.Add([]byte(`{"metadata":{"a":[NaN,"\n"]},"weight_map":{"t0":"./x/../y"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		testenv.Bound(t)
		folder[indexName] = data
		checkOutcome(t, folder, "")

		s := &scanner{data: data}
		s.skip()
		shallow := bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= maxNesting
		if err := s.finish(); err != nil && shallow && json.Valid(data) {
			t.Fatalf("valid JSON was refused: %v", err)
		}
	})
}
