package paging

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/kernels/tiles"
)

// Scratch is one thread's working memory. The zero Scratch is ready.
type Scratch struct {
	panel                                       tiles.Panel
	codes                                       []int8
	scales, trial, page, queries, scores, spare []float32
	merits                                      []float32
	chosen, others                              []int
}

// ChunkTokens are decoded and multiplied together. The dense cache sums its values in runs of as many, so float32
// pages give the same bits.
const ChunkTokens = 256

// Softmax turns the first count scores of one of a group's queries into weights, and returns the factor that
// normalises them. scores has room for 16 more.
type Softmax func(query int, scores []float32, count int) float32

// Attend sets outputs, [group, ValueSize], from the queries of the last position, [group, KeySize]. They may be the
// same memory.
func (h *Head) Attend(queries, outputs []float32, softmax Softmax, s *Scratch) {
	group := len(queries) / h.keys.size
	s.queries = append(s.queries[:0], queries...)
	rotate(s.queries, h.keys.rotation)

	var masses []float32
	if h.settings.Read.Policy == Oracle || h.Watch {
		masses = h.masses(softmax, s)
	}
	pages := h.choose(masses, s)
	h.count(pages, masses, group)
	factors, stride := h.weigh(pages, softmax, s)
	for first := 0; first < len(pages); first += ChunkTokens / Tokens {
		chunk := pages[first:min(first+ChunkTokens/Tokens, len(pages))]
		s.panel.Reset(tiles.Kind{}, h.values.size, len(chunk)*Tokens)
		for slot, number := range chunk {
			h.values.prefetch(pages, first+slot)
			s.panel.SetColumns(slot*Tokens, Tokens, h.values.decoded(number, s), h.values.width)
		}
		s.panel.MultiplyRegion(&tiles.Product{
			Count: group, Input: tiles.Input{Floats: s.scores[first*Tokens:], Stride: stride}, Factors: factors,
			Output: outputs, Stride: h.values.size, Accumulate: first > 0,
		}, tiles.Region{Rows: h.values.size, Columns: h.tokensOf(chunk)})
	}
	rotate(outputs, h.values.rotation)
}

// tokensOf counts the positions in some pages, ascending. The number after the last sealed page's is the tail's.
func (h *Head) tokensOf(pages []int) int {
	return (len(pages)-1)*Tokens + min(Tokens, h.length-pages[len(pages)-1]*Tokens)
}

// prefetch asks for a page that comes a little after one of a list. Pages lie apart, so the processor cannot guess it.
func (c *column) prefetch(pages []int, index int) {
	const ahead = 2
	if index+ahead < len(pages) && pages[index+ahead] < len(c.pages) {
		tiles.Prefetch(c.pages[pages[index+ahead]].data)
	}
}

// decoded returns a page, or the tail, as it is stored.
func (c *column) decoded(number int, s *Scratch) []float32 {
	s.page = grow(s.page, len(c.tail))
	switch {
	case number < len(c.pages):
		c.pages[number].codec.decode(s.page, c.pages[number].data, s)
	case c.packedTail == nil:
		return c.tail
	default:
		for row, data := range c.packedTail {
			c.codec.decode(s.page[row*c.width:][:c.width], data, s)
		}
	}
	return s.page
}

// weigh leaves in s.scores, [group, stride], each query's weights over some pages.
func (h *Head) weigh(pages []int, softmax Softmax, s *Scratch) (factors []float32, stride int) {
	group, stride := len(s.queries)/h.keys.size, (len(pages)*Tokens+tiles.RowStep-1)/tiles.RowStep*tiles.RowStep+16
	s.scores = grow(s.scores, group*(stride+1))
	for first := 0; first < len(pages); first += tiles.RowStep / Tokens {
		s.panel.Reset(tiles.Kind{}, tiles.RowStep, h.keys.width)
		for slot, number := range pages[first:min(first+tiles.RowStep/Tokens, len(pages))] {
			h.keys.prefetch(pages, first+slot)
			if number < len(h.keys.pages) && h.keys.pages[number].codec.byChannel {
				h.keys.pages[number].codec.decode(s.panel.Strip(slot*Tokens), h.keys.pages[number].data, s)
			} else {
				s.panel.PackFloats(slot*Tokens, h.keys.decoded(number, s))
			}
		}
		s.panel.MultiplyRegion(
			&tiles.Product{
				Count: group, Input: tiles.Input{Floats: s.queries, Stride: h.keys.size},
				Output: s.scores[first*Tokens:], Stride: stride,
			},
			tiles.Region{Rows: tiles.RowStep, Columns: h.keys.size})
	}
	factors = s.scores[group*stride:]
	for query := range factors {
		factors[query] = softmax(query, s.scores[query*stride:][:stride], h.tokensOf(pages))
	}
	return factors, stride
}

func (h *Head) allPages(s *Scratch) []int {
	s.chosen = s.chosen[:0]
	for number := 0; number*Tokens < h.length; number++ {
		s.chosen = append(s.chosen, number)
	}
	return s.chosen
}

// masses returns each page's share of the attention to all of them, summed over the queries.
func (h *Head) masses(softmax Softmax, s *Scratch) []float32 {
	pages := h.allPages(s)
	factors, stride := h.weigh(pages, softmax, s)
	s.spare = grow(s.spare, len(pages))
	clear(s.spare)
	for query := range factors {
		weights, total := s.scores[query*stride:][:h.length], float32(0)
		for _, weight := range weights {
			total += weight
		}
		for position := 0; position < len(weights) && total > 0; position++ {
			s.spare[position/Tokens] += weights[position] / total
		}
	}
	return s.spare
}

// choose returns the pages to read, ascending. Ties go to the earlier page.
func (h *Head) choose(masses []float32, s *Scratch) []int {
	read, pages := h.settings.Read, h.allPages(s)
	// The tail overlaps the recent tokens, of which there is at least one.
	first, end := (read.Sink+Tokens-1)/Tokens, max(h.length-read.Recent, 0)/Tokens
	if read.Policy == All || end-first <= read.Best {
		return pages
	}
	merits := masses
	s.merits = grow(s.merits, end)
	switch read.Policy {
	case Envelope:
		merits = h.envelopeScores(first, s)
	case Random:
		merits = s.merits
		random := h.random(false, h.length+1<<30)
		for number := range merits {
			merits[number] = random.Float32()
		}
	}
	best := s.others[:0] // descending by merit
	for number := first; number < end && read.Best > 0; number++ {
		if len(best) < read.Best || cmp.Less(merits[best[len(best)-1]], merits[number]) {
			at, _ := slices.BinarySearchFunc(best, merits[number], func(held int, merit float32) int {
				return cmp.Or(cmp.Compare(merit, merits[held]), -1)
			})
			best = slices.Insert(best[:min(len(best), read.Best-1)], at, number)
		}
	}
	slices.Sort(best)
	s.others = best
	return slices.Replace(pages, first, end, best...)
}

// tailRowBytes is what attention reads of one position in the tail.
func (c *column) tailRowBytes() int {
	if c.packedTail != nil {
		return c.codec.pageBytes(c.size) / Tokens
	}
	return 4 * c.size
}

func (h *Head) count(pages []int, masses []float32, group int) {
	c := &h.Counts
	c.Queries, c.PagesStored = c.Queries+1, c.PagesStored+int64(len(h.keys.pages))
	for _, number := range pages {
		if number < len(h.keys.pages) {
			keys, values := h.keys.pages[number].codec, h.values.pages[number].codec
			c.PagesRead++
			c.BytesRead += int64(keys.pageBytes(h.keys.size) + values.pageBytes(h.values.size))
		} else {
			c.BytesRead += int64(h.length % Tokens * (h.keys.tailRowBytes() + h.values.tailRowBytes()))
		}
		if h.Watch {
			c.Mass += float64(masses[number])
		}
	}
	if h.Watch {
		c.Watched += int64(group)
	}
}
