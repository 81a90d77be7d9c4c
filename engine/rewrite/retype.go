package rewrite

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/moeval/moeval/engine/container"
)

// This file plans a GGUF model in which some tensors have other types.

// Retyping describes such a model.
type Retyping struct {
	Name string // of its one file
	// Tensors take the place of the source's of the same names. Converted ones are encoded as they are written.
	Tensors map[string]*container.Tensor
	// Metadata replaces the source's entries of the same keys.
	Metadata []container.Entry
	Threads  int
}

// Retype plans one file, however many shards the source has.
func Retype(source *container.Set, r Retyping) (*Plan, error) {
	entries, alignment, err := source.Files[0].GGUFEntries()
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry container.Entry) bool {
		isReplaced := slices.ContainsFunc(r.Metadata, func(own container.Entry) bool { return own.Key == entry.Key })
		return isReplaced || strings.HasPrefix(entry.Key, "split.") || strings.HasPrefix(entry.Key, "quantize.")
	})
	inFileOrder := func(a, b *container.Tensor) int {
		shard := slices.Index(source.Files, a.File) - slices.Index(source.Files, b.File)
		return cmp.Or(shard, cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Name, b.Name))
	}
	var tensors []tensor
	for _, stored := range slices.SortedFunc(maps.Values(source.Tensors), inFileOrder) {
		own := cmp.Or(r.Tensors[stored.Name], stored)
		data := piece{own.File, own.Offset, own.Bytes}
		if own.IsConverted() {
			rowBytes := own.Format.Bytes(own.Shape[len(own.Shape)-1])
			data.from = sharedOut{from: own.File, rowBytes: int64(rowBytes), threads: max(r.Threads, 1)}
		}
		tensors = append(tensors, tensor{own, own.Name, own.Shape, []piece{data}})
	}
	pieces := ggufPieces(append(entries, r.Metadata...), tensors, alignment)
	return &Plan{GGUF: r.Name, files: []file{{r.Name, pieces}}}, nil
}

// sharedOut has several threads read whole rows of a converted tensor, and so encode them.
type sharedOut struct {
	from     io.ReaderAt
	rowBytes int64
	threads  int
}

// ReadAt implements io.ReaderAt.
func (s sharedOut) ReadAt(p []byte, offset int64) (int, error) {
	const usualBytes = 8 << 10 // so that a buffer has work for hundreds of threads
	size, end := max(usualBytes/s.rowBytes, 1)*s.rowBytes, offset+int64(len(p))
	var next atomic.Int64 // the start of the first stretch that no thread has taken
	next.Store(offset - offset%size)
	take := func() (start int64) { return next.Add(size) - size }
	var workers sync.WaitGroup
	failures := make([]error, s.threads)
	for worker := range failures {
		workers.Go(func() {
			for start := take(); start < end && failures[worker] == nil; start = take() {
				from, to := max(start, offset), min(start+size, end)
				_, failures[worker] = s.from.ReadAt(p[from-offset:to-offset], from)
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(failures...); err != nil {
		return 0, err
	}
	return len(p), nil
}

// IsIn reports whether a folder holds the plan's one file, byte for byte. progress is as for Write.
func (p *Plan) IsIn(ctx context.Context, dir string, progress func(done float64)) (bool, error) {
	existing, err := os.Open(filepath.Join(dir, p.GGUF))
	if err != nil {
		return false, err
	}
	defer func() { _ = existing.Close() }() // it was only read
	if info, err := existing.Stat(); err != nil || info.Size() != p.Bytes() {
		return false, err
	}
	out := &meter{ctx: ctx, target: &comparer{with: existing}, total: p.Bytes(), progress: progress}
	err = copyPieces(out.newBuffer(), p.files[0].pieces)
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil, err
}

var errDiffers = errors.New("the bytes differ")

// comparer takes only the bytes that it reads next.
type comparer struct {
	with   io.Reader
	buffer []byte
}

func (c *comparer) Write(data []byte) (int, error) {
	c.buffer = slices.Grow(c.buffer[:0], len(data))[:len(data)]
	if _, err := io.ReadFull(c.with, c.buffer); err != nil {
		return 0, err
	}
	if !bytes.Equal(c.buffer, data) {
		return 0, errDiffers
	}
	return len(data), nil
}
