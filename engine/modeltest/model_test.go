package modeltest

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
)

func TestFolderSurvivesRewriting(t *testing.T) {
	model := LoadFolder(t, Oracle(t, "qwen2", "ref"))
	if model.Config["model_type"] != "qwen2" || len(model.Files["tokenizer.json"]) == 0 ||
		len(model.Tensors) != 3+4*12 {
		t.Fatalf("loaded %d tensors and the config %v", len(model.Tensors), model.Config)
	}
	for _, shards := range []int{1, 3} {
		if !reflect.DeepEqual(LoadFolder(t, model.WriteFolder(shards)), model) {
			t.Errorf("the model changed in %d shards", shards)
		}
	}
}

func TestGGUFSurvivesRewriting(t *testing.T) {
	model := LoadGGUF(t, Oracle(t, "qwen2", "ref.gguf"))
	_, ok := model.Metadata["tokenizer.ggml.token_type"].([]int32)
	if !ok || model.Metadata["qwen2.block_count"] != uint32(4) {
		t.Error("the metadata lost its types")
	}
	twin := LoadFolder(t, Oracle(t, "qwen2", "ref"))
	if !slices.Equal(model.Values("output_norm.weight"), twin.Values("model.norm.weight")) {
		t.Error("the containers disagree")
	}
	if !reflect.DeepEqual(LoadGGUF(t, model.WriteGGUF()), model) {
		t.Error("the model changed")
	}
	var joined []*Tensor
	for i, path := range model.WriteSplitGGUF(3, true) {
		shard := LoadGGUF(t, path)
		if (i == 0) != (len(shard.Tensors) == 0) || shard.Metadata["split.no"] != uint16(i) {
			t.Errorf("shard %d has %d tensors and the number %v", i, len(shard.Tensors), shard.Metadata["split.no"])
		}
		joined = append(joined, shard.Tensors...)
	}
	if !reflect.DeepEqual(joined, model.Tensors) {
		t.Error("the shards hold other tensors")
	}
}

func TestEditing(t *testing.T) {
	model := New(t)
	model.Add("a", []int{2}, []float32{1, -2})
	model.Add("b", []int{1}, nil)
	model.Add("c", []int{1}, nil)
	model.Rename("c", "d")
	model.Delete("b")
	if !slices.Equal(model.Names(), []string{"a", "d"}) || model.Has("b") || !model.Has("d") {
		t.Errorf("tensors %v", model.Names())
	}
	model.Encode("a", "BF16")
	if got := model.Tensor("a").Data; !bytes.Equal(got, []byte{0x80, 0x3f, 0x00, 0xc0}) {
		t.Errorf("1 and -2 in BF16 are % x", got)
	}
	model.Tensor("a").Shape = []int{1}
	model.SetValues("a", []float32{257}) // BF16 has 8 significant bits
	if got := model.Values("a"); !slices.Equal(got, []float32{256}) {
		t.Errorf("257 in BF16 is %v", got)
	}
}
