package container

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"
)

// sweepBytes are read at a time for the sake of a checksum. They stay in the processor's cache.
const sweepBytes = 256 << 10

// noteRead adds bytes of the file to the checksums of the tensors that they belong to.
func (f *File) noteRead(data []byte, offset int64) {
	first := sort.Search(len(f.tensors), func(index int) bool { return f.tensors[index].extent().end > offset })
	end := offset + int64(len(data))
	for _, tensor := range f.tensors[first:] {
		own := tensor.extent()
		if own.start >= end {
			break
		}
		from, to := max(own.start, offset), min(own.end, end)
		tensor.checksum.note(data[from-offset:to-offset], from)
	}
}

func (t *Tensor) extent() extent { return extent{t.Offset, t.Offset + t.Bytes} }

// Unread is the number of the tensors' bytes that Digest would have to read.
func Unread(tensors []*Tensor) (bytes int64) {
	var gaps []extent
	for _, tensor := range tensors {
		gaps = tensor.checksum.gaps(gaps[:0], tensor.extent())
		for _, gap := range gaps {
			bytes += gap.end - gap.start
		}
	}
	return bytes
}

// Digest returns a SHA-256, in hexadecimal, of the tensors' names, types and shapes, and of the CRC-32C of all
// of each one's bytes. It does not depend on paths or on sharding. It reads, on some threads, only the bytes that
// nothing else has read, and may run beside a pass.
func Digest(ctx context.Context, tensors []*Tensor, threads int) (string, error) {
	tensors = slices.SortedFunc(slices.Values(tensors), byName)
	if err := completeChecksums(ctx, tensors, min(threads, sampleReaders)); err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, tensor := range tensors {
		var sum uint32 // that of no bytes
		if whole := tensor.checksum.known(); len(whole) > 0 {
			sum = whole[0].sum
		}
		fmt.Fprintf(hash, "%q %s %v %08x\n", tensor.Name, tensor.Type, tensor.Shape, sum)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func byName(a, b *Tensor) int { return strings.Compare(a.Name, b.Name) }

// readEach shares the indices below count out among some readers. Each has a buffer, and stops at its first error.
func readEach(count, readers, bufferBytes int, read func(index int, buffer []byte) error) error {
	failures := make([]error, readers)
	var group sync.WaitGroup
	for reader := range min(readers, count) {
		group.Go(func() {
			buffer := make([]byte, bufferBytes)
			for index := reader; index < count && failures[reader] == nil; index += readers {
				failures[reader] = read(index, buffer)
			}
		})
	}
	group.Wait()
	return cmp.Or(failures...)
}

func completeChecksums(ctx context.Context, tensors []*Tensor, readers int) error {
	return readEach(len(tensors), readers, sweepBytes, func(index int, buffer []byte) error {
		return tensors[index].readRest(ctx, buffer)
	})
}

// readRest leaves the tensor's checksum in one piece.
func (t *Tensor) readRest(ctx context.Context, buffer []byte) error {
	for {
		gaps := t.checksum.gaps(nil, t.extent())
		if len(gaps) == 0 {
			return nil
		}
		// Closing the gaps between pieces makes room for any piece that was dropped.
		for _, gap := range gaps {
			if err := t.File.readGap(ctx, gap, buffer); err != nil {
				return err
			}
		}
	}
}

func (f *File) readGap(ctx context.Context, gap extent, buffer []byte) error {
	for ; gap.start < gap.end; gap.start += int64(len(buffer)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := f.ReadAt(buffer[:min(int64(len(buffer)), gap.end-gap.start)], gap.start); err != nil {
			return err
		}
	}
	return nil
}
