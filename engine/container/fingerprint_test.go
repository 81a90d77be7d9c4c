package container

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
)

func TestFingerprint(t *testing.T) {
	model := smallModel(t)
	hash := sha256.New()
	for _, tensor := range model.Tensors {
		fmt.Fprintf(hash, "\"%s\" F32 [2 32] %x\n", tensor.Name, sha256.Sum256(tensor.Data))
	}
	want := fmt.Sprintf("%x", hash.Sum(nil))
	slices.Reverse(model.Tensors)
	for _, path := range []string{model.WriteFolder(1), model.WriteFolder(4), model.WriteGGUF(),
		model.WriteSplitGGUF(3, true)[2]} {
		if got := must(openPath(t, path).Fingerprint()); got != want {
			t.Errorf("%s: %s, want %s", path, got, want)
		}
	}

	large := model.Add("large", []int{1024, 1024}, nil)
	seen := map[string]bool{want: true}
	for i, change := range []func(){
		func() {},
		func() { large.Name = "wide" },
		func() { large.Shape = []int{512, 2048} },
		func() { large.Type = "I32" },
		func() { large.Data[0]++ },
		func() { large.Data[len(large.Data)-1]++ },
		func() { copy(large.Data[2<<20:], bytes.Repeat([]byte{1}, len(large.Data)/30)) },
		func() { model.Tensors[2].Data[100]++ },
	} {
		change()
		got := must(openPath(t, model.WriteFolder(1)).Fingerprint())
		if seen[got] {
			t.Errorf("change %d went unnoticed", i)
		}
		seen[got] = true
	}
}
