package paging

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// envelope returns the bounds of a page of keys. They hold the keys as attention reads them, which rounding can move
// past a channel's extremes, and as they were: within earlier bounds, or if those are nil, in the tail.
func (c *column) envelope(number int, earlier []byte, s *Scratch) []byte {
	s.trial, s.page = grow(s.trial, 2*c.size), grow(s.page, len(c.tail))
	low, high := s.trial[:c.size], s.trial[c.size:]
	if earlier == nil {
		rawPage{values: c.tail, width: c.width, size: c.size}.extremes(low, high)
	} else {
		formats.F16.Decode(s.trial, earlier)
	}
	c.pages[number].codec.decodeByToken(s.page, c.pages[number].data, s)
	widen(low, high, s.page, c.width)

	data := make([]byte, 4*c.size)
	for channel := range c.size {
		storeOutwards(data[2*channel:], low[channel], -1)
		storeOutwards(data[2*(c.size+channel):], high[channel], 1)
	}
	return data
}

// storeOutwards writes the nearest float16 that is not above a value, for a side of -1, or not below it, for 1.
func storeOutwards(data []byte, value, side float32) {
	stored := storeHalf(data, value)
	if !(side*stored < side*value) { // a NaN stays
		return
	}
	// A half's bits, less the sign, count up with its magnitude.
	bits := binary.LittleEndian.Uint16(data)
	if math.Abs(float64(stored)) < math.Abs(float64(value)) {
		bits++
	} else {
		bits--
	}
	binary.LittleEndian.PutUint16(data, bits)
}

// envelopeScores fills s.merits, from a page on, with the most that the mean query's product with a key of the page
// can be (Quest's bound).
func (h *Head) envelopeScores(first int, s *Scratch) []float32 {
	size := h.keys.size
	s.trial = grow(s.trial, 4*size)
	signed, bounds := s.trial[:2*size], s.trial[2*size:]
	clear(signed)
	for query := range slices.Chunk(s.queries, size) {
		vector.AddScaled(signed[:size], query, float32(size)/float32(len(s.queries)))
	}
	copy(signed[size:], signed)
	vector.Clamp(signed[:size], -math.MaxFloat32, 0)
	vector.Clamp(signed[size:], 0, math.MaxFloat32)
	for number := first; number < len(s.merits); number++ {
		tiles.Prefetch(h.bounds[min(number+4, len(h.bounds)-1)])
		formats.F16.Decode(bounds, h.bounds[number])
		product, _, _ := vector.Products(signed, bounds)
		s.merits[number] = float32(product)
	}
	h.Counts.BytesRead += int64(4 * size * (len(s.merits) - first))
	return s.merits
}
