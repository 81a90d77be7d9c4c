package paging

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Place says which key-value head of a model a Head is.
type Place struct {
	Layer, Layers, Head, Heads int
	KeySize, ValueSize         int
}

// Head is the cache of one key-value head of one sequence.
type Head struct {
	settings     *Settings
	place        Place
	keys, values column
	// bounds has, for each page of keys under Envelope, its channels' least and then greatest values, as float16.
	bounds [][]byte
	length int
	// prefilled is the number of tokens that arrive before any is read. They are packed as if all were there.
	prefilled int

	Counts Counts
	// Watch has Attend also measure the attention that falls on what it reads, which takes all the keys.
	Watch bool
	// Learn, if set, is shown each page that is sealed.
	Learn func(Example)
}

// column is a head's keys, or its values.
type column struct {
	codec                 *Codec
	size, width, rotation int
	pages                 []page    // which never change, so that copies of a head can share them
	tail                  []float32 // [Tokens, width]
	packedTail            [][]byte  // under PackTail, each of the tail's positions in the codec
}

type page struct {
	codec *Codec
	data  []byte
}

// Counts is what a head has done. Those of several heads add up.
type Counts struct {
	Queries int64 `saved:"Queries"` // calls of Attend
	// PagesRead and PagesStored are of keys, over those calls
	PagesRead   int64 `saved:"PagesRead"`
	PagesStored int64 `saved:"PagesStored"`
	BytesRead   int64 `saved:"BytesRead"`
	// Mass sums, over the Watched query heads, the share of attention that all the keys would give to what was read.
	Mass         float64       `saved:"Mass"`
	Watched      int64         `saved:"Watched"`
	Selections   int64         `saved:"Selections"` // decisions by a selector or the oracle
	SelectorTime time.Duration `saved:"SelectorTime"`
	SealTime     time.Duration `saved:"SealTime"`
}

// Add adds others.
func (c *Counts) Add(other Counts) {
	c.Queries += other.Queries
	c.PagesRead += other.PagesRead
	c.PagesStored += other.PagesStored
	c.BytesRead += other.BytesRead
	c.Mass += other.Mass
	c.Watched += other.Watched
	c.Selections += other.Selections
	c.SelectorTime += other.SelectorTime
	c.SealTime += other.SealTime
}

// Size is what heads hold. Those of several heads add up.
type Size struct {
	// Codes, Scales, Bounds and Tail are bytes.
	Codes  int64 `saved:"Codes"`
	Scales int64 `saved:"Scales"`
	Bounds int64 `saved:"Bounds"`
	Tail   int64 `saved:"Tail"`
	// Pages counts the sealed pages of keys, which is also that of values, and the others those that escaped the codec.
	Pages         int64 `saved:"Pages"`
	EscapedKeys   int64 `saved:"EscapedKeys"`
	EscapedValues int64 `saved:"EscapedValues"`
}

// Bytes is the sum of the parts.
func (s Size) Bytes() int64 { return s.Codes + s.Scales + s.Bounds + s.Tail }

// NewHead returns an empty head, to which prefilled tokens will be appended before it is read.
func NewHead(settings *Settings, place Place, prefilled int) *Head {
	newColumn := func(codec *Codec, size, rotation int) column {
		width := (size + groupValues - 1) / groupValues * groupValues
		return column{codec: codec, size: size, width: width, rotation: rotation, tail: make([]float32, Tokens*width)}
	}
	keyRotation, valueRotation := settings.rotations(place.KeySize, place.ValueSize)
	return &Head{
		settings: settings, place: place, prefilled: prefilled,
		keys:   newColumn(settings.Keys, place.KeySize, keyRotation),
		values: newColumn(settings.Values, place.ValueSize, valueRotation),
	}
}

// Copy returns a head that goes its own way from here.
func (h *Head) Copy() *Head {
	other := *h
	other.bounds = slices.Clone(h.bounds)
	for _, c := range []*column{&other.keys, &other.values} {
		c.pages, c.tail, c.packedTail = slices.Clone(c.pages), slices.Clone(c.tail), slices.Clone(c.packedTail)
	}
	return &other
}

// AddSize adds what the head's positions take. The tail's room for positions that have not arrived is not counted.
func (h *Head) AddSize(size *Size) {
	waiting := h.length % Tokens
	for c, escaped := range map[*column]*int64{&h.keys: &size.EscapedKeys, &h.values: &size.EscapedValues} {
		for _, p := range c.pages {
			codes, scales := p.codec.pageSizes(c.size)
			size.Codes, size.Scales = size.Codes+int64(codes), size.Scales+int64(scales)
			if p.codec == float16Codec {
				*escaped++
			}
		}
		size.Tail += int64(waiting * c.tailRowBytes())
		// A page that may escape the codec is made from float32, so a packed tail does not take its place.
		if c.packedTail != nil && h.settings.Storage.Policy != Uniform {
			size.Tail += int64(waiting * 4 * c.size)
		}
	}
	size.Pages += int64(len(h.keys.pages))
	size.Bounds += int64(4 * h.keys.size * len(h.bounds))
}

// Append adds a position.
func (h *Head) Append(key, value []float32, s *Scratch) {
	pack := h.settings.PackTail && h.length >= h.prefilled/Tokens*Tokens // earlier tails are never read
	h.keys.put(h.length%Tokens, key, pack)
	h.values.put(h.length%Tokens, value, pack)
	h.length++
	if h.length%Tokens != 0 {
		return
	}
	start := time.Now()
	h.seal(&h.keys, s)
	h.seal(&h.values, s)
	h.Counts.SealTime += time.Since(start)
}

func (c *column) put(row int, values []float32, pack bool) {
	own := c.tail[row*c.width:][:c.size]
	copy(own, values)
	rotate(own, c.rotation)
	if pack {
		c.packedTail = append(c.packedTail, c.codec.encode(c.tail[row*c.width:][:c.width]))
	}
}

// seal packs a column's full tail.
func (h *Head) seal(c *column, s *Scratch) {
	raw := rawPage{
		values: c.tail, width: c.width, size: c.size, key: c == &h.keys,
		decode: h.length > h.prefilled, first: h.length - Tokens, age: max(h.prefilled-h.length, 0),
	}
	if h.Learn != nil {
		packed := c.codec.encode(c.tail)
		h.Learn(Example{raw.features(h.place, s), !raw.safe(c.codec, packed, s),
			c.codec.pageBytes(c.size), float16Codec.pageBytes(c.size)})
	}
	codec := c.codec
	if h.escapes(raw, codec, s) {
		codec = float16Codec
	}
	c.pages, c.packedTail = append(c.pages, page{codec, codec.encode(c.tail)}), nil
	bounded := raw.key && h.settings.Read.Policy == Envelope
	if bounded {
		h.bounds = append(h.bounds, c.envelope(len(c.pages)-1, nil, s))
	}

	// Under Recent, each new page pushes the oldest that has escaped into the codec.
	oldest := len(c.pages) - 1 - (int(h.settings.Storage.Amount)+Tokens-1)/Tokens
	if h.settings.Storage.Policy == Recent && oldest >= 0 && c.pages[oldest].codec != c.codec {
		s.trial = grow(s.trial, len(c.tail))
		float16Codec.decode(s.trial, c.pages[oldest].data, s)
		c.pages[oldest] = page{c.codec, c.codec.encode(s.trial)}
		if bounded {
			h.bounds[oldest] = c.envelope(oldest, h.bounds[oldest], s)
		}
	}
}

func (h *Head) escapes(raw rawPage, codec *Codec, s *Scratch) (escapes bool) {
	storage, start := h.settings.Storage, time.Now()
	switch storage.Policy {
	case Recent:
		return raw.age < int(storage.Amount)
	case Random:
		return h.random(raw.key, raw.first).Float64() < storage.Amount
	case Oracle:
		escapes = !raw.safe(codec, codec.encode(raw.values), s)
	case Learned:
		features := raw.features(h.place, s)
		escapes = h.settings.Selector.Logit(&features)+storage.Amount > 0
	default:
		return false
	}
	h.Counts.Selections, h.Counts.SelectorTime = h.Counts.Selections+1, h.Counts.SelectorTime+time.Since(start)
	return escapes
}

// random returns numbers that depend on the seed, the head, a kind of use and a position alone.
func (h *Head) random(kind bool, position int) *rand.Rand {
	stream := uint64(h.place.Layer*h.place.Heads+h.place.Head)<<33 | uint64(position)<<1
	if kind {
		stream++
	}
	return rand.New(rand.NewPCG(h.settings.Seed, stream*0x9e3779b97f4a7c15))
}
