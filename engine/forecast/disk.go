package forecast

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/moeval/moeval/engine/container"
)

// readingRate returns the bytes a second at which files are read, or 0 unless all of them are on this machine. It reads
// as a run does, so what the system has cached counts as it would there. The pieces are chosen afresh each time,
// because a second look at the same ones would find them cached.
func readingRate(ctx context.Context, files []*container.File) (float64, error) {
	const readers, pieceBytes, mostBytes, mostTime = 8, 4 << 20, 512 << 20, time.Second
	if slices.ContainsFunc(files, func(file *container.File) bool { return !file.Local() }) {
		return 0, nil
	}
	var size int64
	for _, file := range files {
		size += file.Size
	}
	var read atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for range readers {
		group.Go(func() error {
			buffer := make([]byte, min(pieceBytes, size))
			for read.Load() < min(mostBytes, size) && time.Since(start) < mostTime && ctx.Err() == nil {
				file, offset := locate(files, rand.N(size))
				piece := buffer[:min(int64(len(buffer)), file.Size-offset)]
				file.Prefetch(offset, int64(len(piece)))
				if _, err := file.ReadAt(piece, offset); err != nil {
					return err
				}
				read.Add(int64(len(piece)))
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return float64(read.Load()) / max(time.Since(start), time.Microsecond).Seconds(), err
}

// locate finds a byte of some files that are laid end to end.
func locate(files []*container.File, offset int64) (*container.File, int64) {
	for offset >= files[0].Size {
		offset -= files[0].Size
		files = files[1:]
	}
	return files[0], offset
}
