package hub

import (
	"container/list"
	"context"
	"sync"
)

const (
	// fetchers is the number of blocks that may be read ahead at once.
	fetchers = 8
	// blocksAhead follow a block that is being read through.
	blocksAhead = 3
	// A short read fetches only its own bytes, as a fingerprint's samples and a table's rows should. Its whole
	// block is fetched once a read follows this closely on the last, or so many have missed it.
	closeBytes = 16 << 10
	manyMisses = 32
	mostNoted  = 1 << 16 // entries in the queue, and in the list of misses
)

// pager holds in memory the blocks of the Hub's files that were last read, and those that will be next.
type pager struct {
	blockBytes int64
	slots      int // the most blocks

	lock     sync.Mutex
	changed  sync.Cond
	free     [][]byte
	made     int
	blocks   map[blockName]*block
	used     list.List // of the blocks that have arrived, the least recently used first
	missed   map[blockName]miss
	queue    []blockName
	queued   map[blockName]bool
	unread   int // blocks that were fetched ahead, and not yet asked for
	fetching int // of the fetchers
}

type blockName struct {
	file  *streamedFile
	index int64
}

type block struct {
	blockName
	data   []byte
	place  *list.Element // nil until it has arrived
	err    error
	unread bool
	served int64 // bytes
}

type miss struct {
	count int
	end   int64
}

func newPager(bytes int64) *pager {
	p := &pager{
		blockBytes: min(max(bytes/64, 256<<10), 8<<20),
		blocks:     map[blockName]*block{}, missed: map[blockName]miss{}, queued: map[blockName]bool{},
	}
	p.slots, p.changed.L = max(int(bytes/p.blockBytes), 4), &p.lock
	return p
}

// reserve takes the memory for a file now, so that a run's plan sees it. It reports whether all of it fits.
func (p *pager) reserve(bytes int64) bool {
	p.lock.Lock()
	defer p.lock.Unlock()
	for ; bytes > 0 && p.made < p.slots; bytes -= p.blockBytes {
		p.free = append(p.free, make([]byte, p.blockBytes))
		p.made++
	}
	return bytes <= 0
}

// streamedFile reads one file through a pager.
type streamedFile struct {
	*pager
	ctx   context.Context
	size  int64
	fetch func(ctx context.Context, buffer []byte, offset int64) error
}

// ReadAt sits behind an io.SectionReader, which keeps reads inside the file.
func (f *streamedFile) ReadAt(buffer []byte, offset int64) (done int, err error) {
	for done < len(buffer) && err == nil {
		position := offset + int64(done)
		count := int(min(int64(len(buffer)-done), f.blockBytes-position%f.blockBytes))
		err = f.readWithin(buffer[done:][:count], position)
		if err == nil {
			done += count
		}
	}
	return done, err
}

func (f *streamedFile) readWithin(buffer []byte, offset int64) error {
	name := blockName{f, offset / f.blockBytes}
	f.lock.Lock()
	if f.blocks[name] == nil && !f.worthWhole(name, offset, len(buffer)) {
		f.lock.Unlock()
		return f.fetch(f.ctx, buffer, offset)
	}
	defer f.lock.Unlock()
	for {
		b := f.blocks[name]
		if b == nil {
			b = f.begin(name)
			if b != nil {
				f.complete(b)
			}
		}
		switch {
		case b != nil && b.err != nil:
			return b.err
		case b == nil || b.place == nil: // every slot is on its way, or this block is
			f.changed.Wait()
		default:
			copy(buffer, b.data[offset%f.blockBytes:])
			f.serve(b, int64(len(buffer)))
			return nil
		}
	}
}

func (p *pager) worthWhole(name blockName, offset int64, bytes int) bool {
	last, known := p.missed[name]
	if p.queued[name] || name.file.size <= p.blockBytes || int64(bytes) > p.blockBytes/2 ||
		known && (last.count >= manyMisses || offset >= last.end && offset-last.end <= closeBytes) {
		return true
	}
	if len(p.missed) >= mostNoted {
		clear(p.missed)
	}
	p.missed[name] = miss{last.count + 1, offset + int64(bytes)}
	return false
}

// begin gives a block the memory of the least recently used, or returns nil if none has arrived.
func (p *pager) begin(name blockName) *block {
	if len(p.free) == 0 && p.used.Len() > 0 {
		p.drop(p.used.Remove(p.used.Front()).(*block))
	}
	if len(p.free) == 0 {
		return nil
	}
	b := &block{blockName: name, data: p.free[len(p.free)-1]}
	p.free = p.free[:len(p.free)-1]
	p.blocks[name] = b
	delete(p.missed, name)
	delete(p.queued, name)
	return b
}

func (p *pager) drop(b *block) {
	p.markRead(b)
	delete(p.blocks, b.blockName)
	p.free = append(p.free, b.data)
}

func (p *pager) markRead(b *block) {
	if b.unread {
		b.unread = false
		p.unread--
	}
}

// complete fetches a block, and lets go of the lock meanwhile.
func (p *pager) complete(b *block) {
	p.lock.Unlock()
	start := b.index * p.blockBytes
	err := b.file.fetch(b.file.ctx, b.data[:min(p.blockBytes, b.file.size-start)], start)
	p.lock.Lock()
	b.err = err
	if err != nil {
		p.drop(b)
	} else {
		b.place = p.used.PushBack(b)
	}
	p.changed.Broadcast()
}

func (p *pager) serve(b *block, bytes int64) {
	p.used.MoveToBack(b.place)
	p.markRead(b)
	b.served += bytes
	if b.served-bytes < p.blockBytes/4 && b.served >= p.blockBytes/4 {
		for index := b.index + 1; index <= b.index+blocksAhead && index*p.blockBytes < b.file.size; index++ {
			p.startAhead(blockName{b.file, index})
		}
	}
	p.work()
}

// Prefetch queues a range, and returns at once.
func (f *streamedFile) Prefetch(offset, bytes int64) {
	f.lock.Lock()
	defer f.lock.Unlock()
	end := min(offset+bytes, f.size)
	for index := offset / f.blockBytes; index*f.blockBytes < end && len(f.queue) < mostNoted; index++ {
		if name := (blockName{f, index}); f.blocks[name] == nil && !f.queued[name] {
			f.queue = append(f.queue, name)
			f.queued[name] = true
		}
	}
	f.work()
}

// work starts on the queue. What is ahead takes at most half of the memory, so that it does not push out what is
// in use.
func (p *pager) work() {
	for len(p.queue) > 0 && p.fetching < fetchers && p.unread < p.slots/2 {
		name := p.queue[0]
		p.queue = p.queue[1:]
		if p.queued[name] {
			delete(p.queued, name)
			p.startAhead(name)
		}
	}
}

func (p *pager) startAhead(name blockName) {
	if p.blocks[name] != nil || p.fetching >= 2*fetchers || p.unread >= p.slots*3/4 || name.file.ctx.Err() != nil {
		return
	}
	b := p.begin(name)
	if b == nil {
		return
	}
	b.unread = true
	p.unread++
	p.fetching++
	go func() {
		p.lock.Lock()
		defer p.lock.Unlock()
		p.complete(b) // if it fails, whoever needs the block tries again
		p.fetching--
		p.work()
	}()
}
