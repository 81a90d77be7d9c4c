package mixing_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/mixing"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/kernels/formats"
)

// uniform asks for one type for all tensors.
func (s subject) uniform(name string) mixing.Mix {
	mix := mixing.Mix{}
	format, _ := formats.ByName(name)
	for _, tensor := range s.Tensors {
		mix[tensor], _ = tensor.Rounded(format)
	}
	return mix
}

func (s subject) write(ctx context.Context, dir string, mix mixing.Mix, threads int) (string, error) {
	return s.Write(ctx, dir, mixing.File{Name: "mix.gguf", Mix: mix}, threads, nil)
}

// checkFile writes a mix of all tensors, and holds the file to the size and the scores that were foreseen.
func (s subject) checkFile(t *testing.T, refPath string, mix mixing.Mix) (path string) {
	t.Helper()
	path, err := s.write(t.Context(), t.TempDir(), mix, 2)
	evalstest.Must(t, err)
	size := s.HeaderBytes + s.FixedBytes
	for _, tensor := range s.Tensors {
		size += s.Padded(tensor, mix[tensor])
	}
	if got := len(evalstest.Read(t, path)); int64(got) != size {
		t.Errorf("the file has %d bytes, and %d were foreseen", got, size)
	}
	network, err := s.Network(mix)
	evalstest.Must(t, err)
	view := stream.Model{Name: "mix", Network: network, Shared: network.Head.Rows}
	scores := s.compare(t, randomSequences(1, 16), view, open(t, refPath, path).models[1].Model)
	if !slices.Equal(scores[0].Tokens, scores[1].Tokens) || scores[0].Tokens[0].KLD == 0 {
		t.Errorf("the mix scores %v, and its file %v", scores[0].Tokens[0], scores[1].Tokens[0])
	}
	return path
}

func TestAFileHasTheSizeAndTheScoresOfItsMix(t *testing.T) {
	aligned := modeltest.GGUF(t, "granitemoe")
	aligned.Metadata["general.alignment"] = uint32(4096)
	for _, path := range []string{
		modeltest.WideLlama(t).Write(), aligned.Write(), modeltest.GGUF(t, "deepseek_v3").WriteSplitGGUF(3, true)[0],
	} {
		ref := open(t, path)
		_, err := ref.UseImatrix(ref.collect(t, randomSequences(1, 16)))
		evalstest.Must(t, err)
		ref.checkFile(t, path, ref.uniform("Q4_K"))
	}
}

func TestThreadsChangeNoByteOfAFile(t *testing.T) {
	ref := open(t, modeltest.WideLlama(t).Write())
	var files [][]byte
	for _, threads := range []int{1, 5} {
		path, err := ref.write(t.Context(), t.TempDir(), ref.uniform("Q5_K"), threads)
		evalstest.Must(t, err)
		files = append(files, evalstest.Read(t, path))
	}
	if !bytes.Equal(files[0], files[1]) {
		t.Error("the files differ")
	}
}

func TestAFileIsWholeOrAbsent(t *testing.T) {
	path := modeltest.WideLlama(t).Write()
	ref, parent := open(t, path), t.TempDir()
	dir, file := filepath.Join(parent, "new"), mixing.File{Name: "mix.gguf", Mix: ref.uniform("Q4_0")}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := ref.Write(ctx, dir, file, 2, func(float64) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled write ended with %v", err)
	}
	evalstest.Must(t, os.Truncate(path, int64(len(evalstest.Read(t, path)))/2))
	if _, err := ref.Write(t.Context(), dir, file, 2, nil); err == nil {
		t.Error("a ref that was cut short was written")
	}
	if left, _ := os.ReadDir(parent); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestNoFileIsReplaced(t *testing.T) {
	source := modeltest.WideLlama(t).Write()
	ref, dir, original := open(t, source), filepath.Dir(source), evalstest.Read(t, source)
	mix := ref.uniform("Q4_0")
	path, err := ref.write(t.Context(), dir, mix, 1)
	evalstest.Must(t, err)
	first := evalstest.Read(t, path)
	if _, err := ref.write(t.Context(), dir, mix, 1); err != nil {
		t.Errorf("the very same file gave %v", err)
	}
	for _, other := range []mixing.File{
		{Name: "mix.gguf", Mix: ref.uniform("IQ4_NL")}, // which has the same size
		{Name: "mix.gguf", Mix: mix, Fingerprint: "another"},
		{Name: filepath.Base(source), Mix: mix},
	} {
		_, err := ref.Write(t.Context(), dir, other, 1, nil)
		evalstest.Contains(t, fmt.Sprint(err), other.Name+" is there already")
	}
	if !bytes.Equal(evalstest.Read(t, path), first) || !bytes.Equal(evalstest.Read(t, source), original) {
		t.Error("a file has changed")
	}
}

func TestTheFileTypeIsAQuantisedOne(t *testing.T) {
	ref := open(t, modeltest.WideLlama(t).Write())
	mix := ref.uniform("BF16")
	mix[ref.down()] = ref.uniform("Q4_K")[ref.down()]
	if id, name := mix.FileType(); id != 15 || name != "Q4_K_M" { // as in llama.h
		t.Errorf("got %s, with the id %d", name, id)
	}
}
