//go:build unix

package container_test

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/engine/container"
)

// The file is sparse, and has one record in each of its chunks.
func TestALogitsFileBeyondFourGibibytes(t *testing.T) {
	const context, vocabulary, chunks = 4, 1<<20 - 1, 3000
	const recordBytes = 8 + 2*(vocabulary+1)
	const size = 20 + 4*context*chunks + chunks*recordBytes
	path := filepath.Join(t.TempDir(), "base.kld")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	write := func(offset int64, value any) error {
		data, _ := binary.Append(nil, binary.LittleEndian, value)
		_, err := file.WriteAt(data, offset)
		return err
	}
	err = errors.Join(write(0, []byte("_logits_")), write(8, []int32{context, vocabulary, chunks}),
		write(size-recordBytes, []float32{1.0 / 4096, -17}), write(size-4, []uint16{8192, 0}), file.Close())
	if err != nil {
		t.Fatal(err)
	}

	logits, err := container.OpenLogits(path)
	if err != nil {
		t.Fatal(err)
	}
	record, err := logits.Read(make([]byte, logits.RecordBytes()), chunks-1, 0)
	if err := errors.Join(err, logits.Close()); err != nil {
		t.Fatal(err)
	}
	if got := record.LogProbability(vocabulary - 1); got != -15 || logits.WholeChunks != chunks {
		t.Errorf("the last token has %v, and %d chunks are whole", got, logits.WholeChunks)
	}
}
