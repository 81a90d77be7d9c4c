package container

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/moeval/moeval/engine/modeltest"
)

func allTensors(set *Set) []*Tensor { return slices.Collect(maps.Values(set.Tensors)) }

// noisyModel has a tensor of 4 MiB, of which Fingerprint samples a quarter, between two small ones.
func noisyModel(t *testing.T) *modeltest.Model {
	model, random := modeltest.New(t), rand.NewChaCha8([32]byte{1})
	for _, tensor := range []*modeltest.Tensor{
		model.Add("a", []int{2, 32}, nil), model.Add("b", []int{1024, 1024}, nil), model.Add("c", []int{3, 32}, nil),
	} {
		must(random.Read(tensor.Data))
	}
	return model
}

func digestOf(model *modeltest.Model) string {
	hash := sha256.New()
	for _, tensor := range model.Tensors {
		sum := crc32.Checksum(tensor.Data, crc32.MakeTable(crc32.Castagnoli))
		fmt.Fprintf(hash, "%q F32 %v %08x\n", tensor.Name, tensor.Shape, sum)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func TestDigestIgnoresWhatWasReadBefore(t *testing.T) {
	model := noisyModel(t)
	for _, path := range []string{model.WriteFolder(1), model.WriteFolder(3), model.WriteGGUF()} {
		// The short reads leave more pieces than are kept.
		for _, reads := range []struct{ count, longest int }{{0, 1}, {20, 1 << 20}, {300, 9000}, {3000, 40}} {
			set := openPath(t, path)
			file := set.Tensors["b"].File
			var readers sync.WaitGroup
			for reader := range uint64(3) {
				readers.Go(func() {
					random := rand.New(rand.NewPCG(reader, uint64(reads.count)))
					for range reads.count {
						offset := random.Int64N(file.Size)
						must(file.ReadAt(make([]byte, min(int64(random.IntN(reads.longest)), file.Size-offset)),
							offset))
					}
				})
			}
			readers.Wait()
			if got := must(Digest(t.Context(), allTensors(set), 2)); got != digestOf(model) {
				t.Errorf("%s, after %v: got %s, want %s", path, reads, got, digestOf(model))
			}
		}
	}
}

func TestDigestReadsNothingTwice(t *testing.T) {
	model := noisyModel(t)
	path := model.WriteGGUF()
	set := openPath(t, path)
	must(set.Fingerprint())
	const strip = 16 * 1024 * 4
	large := set.Tensors["b"]
	for _, number := range rand.New(rand.NewPCG(1, 2)).Perm(int(large.Bytes / strip)) {
		must(large.File.ReadAt(make([]byte, strip), large.Offset+int64(number*strip)))
	}
	if unread := Unread(allTensors(set)); unread != 0 {
		t.Errorf("%d bytes are left to read", unread)
	}
	if err := set.Close(); err != nil {
		t.Fatal(err)
	}
	if got := must(Digest(t.Context(), allTensors(set), 1)); got != digestOf(model) {
		t.Errorf("got %s, want %s", got, digestOf(model))
	}
}

// editKeepingTime changes one byte in place, and sets the file's time back.
func editKeepingTime(path string, offset int64) {
	written := must(os.Stat(path)).ModTime()
	file := must(os.OpenFile(path, os.O_RDWR, 0))
	value := []byte{0}
	must(file.ReadAt(value, offset))
	must(file.WriteAt([]byte{value[0] + 1}, offset))
	must(0, file.Close())
	must(0, os.Chtimes(path, written, written))
}

func TestWritesToAnOpenFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a time of change that a program cannot set")
	}
	later := time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		change   func(path string, offset int64)
		harmless bool
	}{
		"permissions": {func(path string, _ int64) { must(0, os.Chmod(path, 0o444)) }, true},
		"rename":      {func(path string, _ int64) { must(0, os.Rename(path, path+".old")) }, true},
		"link":        {func(path string, _ int64) { must(0, os.Link(path, path+".link")) }, true},
		"write":       {func(path string, _ int64) { must(0, os.Chtimes(path, later, later)) }, false},
		"hidden edit": {editKeepingTime, false},
	} {
		t.Run(name, func(t *testing.T) {
			path := noisyModel(t).WriteGGUF()
			set := openPath(t, path)
			large := set.Tensors["b"]
			stored(large)
			time.Sleep(20 * time.Millisecond) // past a tick of the file system's clock
			c.change(path, large.Offset+100_000)
			_, err := large.File.ReadAt(make([]byte, 8), large.Offset)
			if c.harmless {
				must(0, err)
				must(0, set.Check())
				return
			}
			wantError(t, err, "model.gguf: was written to during the run")
			wantError(t, set.Check(), "was written to during the run")
			if large.File.View(large.Offset, 8) != nil {
				t.Error("the file is still viewed")
			}
			if again := openPath(t, path).Stamp(); again != "" && again == set.Stamp() {
				t.Error("the stamp is the same")
			}
		})
	}
}
