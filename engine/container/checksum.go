package container

import (
	"hash/crc32"
	"slices"
	"sort"
	"sync"
)

// castagnoli is the CRC that processors compute at the speed of their caches. Unlike a hash, a CRC can be put
// together from those of parts that arrive in any order, as a pass reads them. So the weights need no read of
// their own.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// mostPieces bounds what is kept of a tensor that is read at scattered places, such as an embedding.
const mostPieces = 4096

// extent is the bytes of a file from start up to end.
type extent struct{ start, end int64 }

// piece is an extent with the CRC-32C of its bytes.
type piece struct {
	extent
	sum uint32
}

// checksum is the CRC-32C of one tensor, as far as its bytes have been read.
type checksum struct {
	lock   sync.Mutex
	pieces []piece // ascending; no two touch
}

// note takes in bytes from an offset of the file, except those that it has had already.
func (c *checksum) note(data []byte, offset int64) {
	var room [2]extent
	for _, gap := range c.gaps(room[:0], extent{offset, offset + int64(len(data))}) {
		c.insert(piece{gap, crc32.Checksum(data[gap.start-offset:gap.end-offset], castagnoli)})
	}
}

// firstAfter is the index of the first piece that ends after an offset.
func (c *checksum) firstAfter(offset int64) int {
	return sort.Search(len(c.pieces), func(index int) bool { return c.pieces[index].end > offset })
}

// gaps appends the parts of an extent that no piece covers.
func (c *checksum) gaps(gaps []extent, within extent) []extent {
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, known := range c.pieces[c.firstAfter(within.start):] {
		if known.start >= within.end {
			break
		}
		if known.start > within.start {
			gaps = append(gaps, extent{within.start, known.start})
		}
		within.start = known.end
	}
	if within.start < within.end {
		gaps = append(gaps, within)
	}
	return gaps
}

// insert joins a piece with its neighbours. A piece that it drops stays a gap, to be read again.
func (c *checksum) insert(added piece) {
	c.lock.Lock()
	defer c.lock.Unlock()
	first := c.firstAfter(added.start)
	end := first // the pieces from first to end are replaced
	if end < len(c.pieces) && c.pieces[end].start < added.end {
		return // another thread has read some of these bytes meanwhile
	}
	if end < len(c.pieces) && c.pieces[end].start == added.end {
		added = join(added, c.pieces[end])
		end++
	}
	if first > 0 && c.pieces[first-1].end == added.start {
		first--
		added = join(c.pieces[first], added)
	}
	if first < end || len(c.pieces) < mostPieces {
		c.pieces = slices.Replace(c.pieces, first, end, added)
	}
}

func (c *checksum) known() []piece {
	c.lock.Lock()
	defer c.lock.Unlock()
	return slices.Clone(c.pieces)
}

// join needs the second piece to start where the first ends. Appending n bytes multiplies a CRC by x^(8n).
func join(first, second piece) piece {
	sum := first.sum
	for bit, bytes := 0, second.end-second.start; bytes > 0; bit, bytes = bit+1, bytes>>1 {
		if bytes&1 == 1 {
			sum = multiply(sum, byteShifts[bit])
		}
	}
	return piece{extent{first.start, second.end}, sum ^ second.sum}
}

// byteShifts holds x^(8 × 2^index).
var byteShifts = func() (shifts [63]uint32) {
	shifts[0] = 1 << (31 - 8)
	for index := 1; index < len(shifts); index++ {
		shifts[index] = multiply(shifts[index-1], shifts[index-1])
	}
	return shifts
}()

// multiply takes two polynomials over GF(2) modulo the CRC's. The highest bit is the coefficient of x^0.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.Castagnoli*(b&1) // times x
	}
	return product
}
