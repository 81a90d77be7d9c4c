package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/metrics/moe"
)

// The size of the trial by which compute is timed.
const (
	promptTokens = 256
	decodeSteps  = 8
)

// TimeCompute times moeval's engine on a prompt, made of some tokens, and on the steps that follow it. It uses
// the ref pruned as far as its routers allow, which computes as much for a token as the whole model, and is
// small enough to stay in memory: a first trial brings it there, and the second is timed.
func TimeCompute(
	ctx context.Context, device *moe.Device, models *llm.Group, tokens []int32, options generate.Options,
) error {
	model, err := smallest(models)
	if err != nil {
		return err
	} else if model.Bytes > options.Memory {
		return fmt.Errorf("the weights that one token needs, %.1f GB, exceed --memory, so reads would be timed too",
			float64(model.Bytes)/moe.GB)
	}
	model.FileBytes, model.StopTokens = model.Bytes, nil
	length := max(1, min(promptTokens, cmp.Or(models.Context, 2*promptTokens)-decodeSteps-1))
	request := llm.Request{Tokens: slices.Repeat(tokens, 1+length/len(tokens))[:length], MaxTokens: 1 + decodeSteps}
	steps, err := generate.New(model, models.Tokenizer, options).Time(ctx, request)
	if err != nil {
		return err
	}
	device.PrefillTokensPerSecond = new(float64(length) / max(steps[0], 1).Seconds())
	slices.Sort(steps[1:])
	device.ComputeMilliseconds = new(1000 * max(steps[1+decodeSteps/2], 1).Seconds())
	return nil
}

func smallest(models *llm.Group) (model llm.Model, err error) {
	least := 1
	for _, layer := range models.Models[0].Network.Layers {
		if router := layer.Router(); router != nil && router.Groups > router.KeptGroups {
			least = max(least, router.Groups*max(2, (router.TopK+router.KeptGroups-1)/router.KeptGroups))
		} else if router != nil {
			least = max(least, router.TopK)
		}
	}
	return models.View(fmt.Sprintf("prune:%d,random", least))
}

// Direct reads begin and end on multiples of this, in the file and in memory.
const sector = 4096

// TimeReads times reads of one expert's size at random places in the largest of some files, past the system's
// cache. Without files it takes the program's own, which holds the embedded model.
func TimeReads(ctx context.Context, device *moe.Device, paths []string, expertBytes float64) error {
	if len(paths) == 0 {
		program, err := os.Executable()
		if err != nil {
			return err
		}
		paths = []string{program}
	}
	path, size := paths[0], int64(0)
	for _, other := range paths {
		if info, err := os.Stat(other); err == nil && info.Size() > size {
			path, size = other, info.Size()
		}
	}
	const largest = 8 << 20 // longer reads are no faster
	length := min((int64(expertBytes)+sector-1)/sector*sector, largest, size/sector*sector)
	if length == 0 {
		return fmt.Errorf("%s is too small to time", path)
	}
	file, err := openUncached(path)
	if err != nil {
		return err
	}
	one, oneErr := bandwidth(ctx, file, size, length, 1)
	four, fourErr := bandwidth(ctx, file, size, length, 4)
	if err := cmp.Or(oneErr, fourErr, file.Close()); err != nil {
		return err
	}
	device.OneReader, device.FourReaders = &one, &four
	return nil
}

// bandwidth is in GB a second.
func bandwidth(ctx context.Context, file *os.File, size, length int64, readers int) (float64, error) {
	const duration, mostReads = 250 * time.Millisecond, 256
	var group sync.WaitGroup
	counts, failures, buffers := make([]int64, readers), make([]error, readers), make([][]byte, readers)
	for reader := range buffers {
		buffers[reader] = alignedBuffer(int(length))
	}
	start := time.Now()
	for reader, buffer := range buffers {
		group.Go(func() {
			for counts[reader] == 0 || counts[reader] < mostReads && time.Since(start) < duration {
				_, err := file.ReadAt(buffer, sector*rand.Int64N((size-length)/sector+1))
				counts[reader]++
				if err != nil || ctx.Err() != nil {
					failures[reader] = errors.Join(err, ctx.Err())
					return
				}
			}
		})
	}
	group.Wait()
	seconds, reads := time.Since(start).Seconds(), int64(0)
	for _, count := range counts {
		reads += count
	}
	return float64(reads*length) / moe.GB / seconds, cmp.Or(failures...)
}

// alignedBuffer touches its pages, so that no read is timed with their faults.
func alignedBuffer(length int) []byte {
	buffer := make([]byte, length+sector)
	for at := 0; at < len(buffer); at += sector {
		buffer[at] = 1
	}
	return buffer[-uintptr(unsafe.Pointer(&buffer[0]))%sector:][:length]
}
