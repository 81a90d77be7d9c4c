package hub

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
)

type origin struct {
	content         []byte
	requests, bytes atomic.Int64
	failEvery       int64
}

func newOrigin(t *testing.T, size int, memory int64) (*origin, *streamedFile) {
	o := &origin{content: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(o.content)
	p := newPager(memory)
	p.reserve(int64(size))
	return o, &streamedFile{p, t.Context(), int64(size), func(_ context.Context, buffer []byte, offset int64) error {
		if count := o.requests.Add(1); o.failEvery > 0 && count%o.failEvery == 0 {
			clear(buffer)
			return errors.New("lost")
		}
		o.bytes.Add(int64(copy(buffer, o.content[offset:])))
		return nil
	}}
}

func TestThePagerGivesTheRightBytesOrAnError(t *testing.T) {
	o, file := newOrigin(t, 5<<20+123, 1<<20)
	o.failEvery = 9
	var readers sync.WaitGroup
	var right atomic.Int64
	for reader := range uint64(12) {
		readers.Go(func() {
			random, offset := rand.New(rand.NewPCG(reader, 1)), 0
			for range 300 {
				buffer := make([]byte, 1+random.IntN(1<<(4+random.IntN(16))))
				if random.IntN(3) == 0 || offset+len(buffer) > len(o.content) {
					offset = random.IntN(len(o.content) - len(buffer) + 1)
				}
				if random.IntN(5) == 0 {
					file.Prefetch(int64(random.IntN(len(o.content))), int64(random.IntN(2<<20)))
				}
				_, err := file.ReadAt(buffer, int64(offset))
				if err == nil {
					right.Add(1)
				}
				if err == nil && !bytes.Equal(buffer, o.content[offset:][:len(buffer)]) {
					t.Errorf("wrong bytes at %d", offset)
				}
				offset += len(buffer)
			}
		})
	}
	readers.Wait()
	if right.Load() < 2500 || file.made != 4 {
		t.Errorf("%d reads succeeded, in %d blocks", right.Load(), file.made)
	}
}

func TestThePagerFetchesWhatAPatternNeeds(t *testing.T) {
	const size = 32 << 20
	read := func(step int) *origin {
		o, file := newOrigin(t, size, 4<<20)
		for offset := 0; offset < size; offset += step {
			if _, err := file.ReadAt(make([]byte, 4096), int64(offset)); err != nil {
				t.Fatal(err)
			}
		}
		return o
	}
	if o := read(4096); o.requests.Load() > 130 || o.bytes.Load() > size+8192 {
		t.Errorf("reading it through took %d requests and %d bytes", o.requests.Load(), o.bytes.Load())
	}
	if o := read(128 << 10); o.bytes.Load() != size/32 {
		t.Errorf("sampling it took %d bytes", o.bytes.Load())
	}
}
