package mixing_test

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// chunkedText returns a file of text, and the two chunks of 64 tokens that llama.cpp's programs make of it.
func chunkedText(t *testing.T, ref string) (path string, chunks []stream.Sequence) {
	path = evalstest.File(t, "text.txt", strings.Repeat(strings.Join(evalstest.Texts(t), " "), 2))
	settings := evalstest.Settings(t, ref, ref)
	settings.Data, settings.Context, settings.Limit = []task.Source{{Path: path}}, 64, 2
	settings.Protocol = "llama.cpp"
	comparison, err := evals.KLD(t.Context(), settings)
	evalstest.Must(t, err)
	evalstest.Must(t, comparison.Close())
	return path, comparison.Work.Sequences
}

func (s subject) collect(t *testing.T, sequences []stream.Sequence) *imatrix.Imatrix {
	t.Helper()
	collected, err := s.NewCollector().Run(t.Context(), s.job(sequences))
	evalstest.Must(t, err)
	return collected
}

// saved returns the path of a new file.
func saved(t *testing.T, write func(io.Writer) error) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "imatrix"))
	evalstest.Must(t, err)
	evalstest.Must(t, write(file))
	evalstest.Must(t, file.Close())
	return file.Name()
}

func read(t *testing.T, path string) *imatrix.Imatrix {
	t.Helper()
	m, err := imatrix.Read(path)
	evalstest.Must(t, err)
	return m
}

// checkAlike allows each entry a difference of some share of its norm.
func checkAlike(t *testing.T, got, want *imatrix.Imatrix, tolerance float64) {
	t.Helper()
	for name := range got.Entries {
		if _, known := want.Entries[name]; !known {
			t.Errorf("llama-imatrix has nothing for %s", name)
		}
	}
	var worst float64
	for name, theirs := range want.Entries {
		own := got.Entries[name]
		if len(own.Means) != len(theirs.Means) || !slices.Equal(own.Counts, theirs.Counts) {
			t.Errorf("%s has %d values and the counts %v, want %d and %v",
				name, len(own.Means), own.Counts, len(theirs.Means), theirs.Counts)
			continue
		}
		var difference, norm float64
		for index, mean := range theirs.Means {
			difference = math.Hypot(difference, float64(own.Means[index]-mean))
			norm = math.Hypot(norm, float64(mean))
		}
		if worst = max(worst, difference/norm); !(difference <= tolerance*norm) {
			t.Errorf("%s differs by %.2g of its norm", name, difference/norm)
		}
	}
	t.Logf("%d entries differ by at most %.2g", len(want.Entries), worst)
	if got.Chunks != want.Chunks || got.ChunkTokens != want.ChunkTokens {
		t.Errorf("got %d chunks of %d, want %d of %d", got.Chunks, got.ChunkTokens, want.Chunks, want.ChunkTokens)
	}
}

// The expected file is from llama-imatrix b9222, run as in TestRealTheImatrixIsLlamaImatrixs. Its model has dense,
// shared and routed networks, and latent attention.
func TestTheImatrixIsTheOneThatLlamaImatrixSaved(t *testing.T) {
	ref := modeltest.Oracle(t, "deepseek_v3", "ref.gguf")
	_, chunks := chunkedText(t, ref)
	checkAlike(t, open(t, ref).collect(t, chunks), read(t, "testdata/deepseek_v3.imatrix.gguf"), 1e-4)
}

func TestAFolderHasTheImatrixOfItsGGUFFile(t *testing.T) {
	sequences := randomSequences(2, 24)
	for _, family := range []string{"granitemoe", "phi3", "gpt_oss"} {
		checkAlike(t, open(t, modeltest.Oracle(t, family, "ref")).collect(t, sequences),
			open(t, modeltest.Oracle(t, family, "ref.gguf")).collect(t, sequences), 1e-4)
	}
}

func TestASavedImatrixReadsBackInEveryBit(t *testing.T) {
	// So few tokens leave some experts without any.
	want := open(t, modeltest.Oracle(t, "deepseek_v3", "ref.gguf")).collect(t, randomSequences(1, 7))
	want.Datasets = []string{"text"}
	if got := read(t, saved(t, want.WriteGGUF)); !reflect.DeepEqual(got, want) {
		t.Error("the GGUF form reads back otherwise")
	}
	legacy := read(t, saved(t, want.WriteLegacy))
	if legacy.Fingerprint() != want.Fingerprint() {
		t.Error("the legacy form reads back otherwise")
	}
	if read(t, saved(t, legacy.WriteGGUF)).Fingerprint() != want.Fingerprint() {
		t.Error("the legacy form reads back otherwise after it is saved as GGUF")
	}
}
