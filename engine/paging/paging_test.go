package paging

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/kernels"
	"github.com/moeval/moeval/kernels/formats"
)

func normals(random *rand.Rand, count int, scale float64) []float32 {
	values := make([]float32, count)
	for index := range values {
		values[index] = float32(scale * random.NormFloat64())
	}
	return values
}

// filled returns a head of random positions, with its keys and values.
func filled(t *testing.T, text string, size, length, prefilled int) (h *Head, keys, values [][]float32) {
	t.Helper()
	settings, random := Plain(), rand.New(rand.NewPCG(1, 2))
	if err := settings.Apply(text); err != nil {
		t.Fatal(err)
	}
	h = NewHead(&settings, Place{Layers: 1, Heads: 1, KeySize: size, ValueSize: size}, prefilled)
	for position := range length {
		keys, values = append(keys, normals(random, size, 1)), append(values, normals(random, size, 1))
		h.Append(keys[position], values[position], new(Scratch))
	}
	return h, keys, values
}

func dot(a, b []float32) (sum float64) {
	for index := range a {
		sum += float64(a[index]) * float64(b[index])
	}
	return sum
}

func softmax(_ int, scores []float32, count int) float32 {
	var total float32
	for index, score := range scores[:count] {
		scores[index] = float32(math.Exp(float64(score)))
		total += scores[index]
	}
	return 1 / total
}

func TestAttentionEqualsPlainSums(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		// The limits are a few times each codec's rounding step, over the root of the positions that share the
		// attention.
		for text, limit := range map[string]float64{
			"codec=f32": 1e-6, "rotate=on": 1e-6, "codec=f16": 2e-4, "codec=q8_0+rotate=on": 3e-3,
			"codec=affine8": 3e-3, "codec=q5_0": 0.02,
			"codec=q8_0+tail=packed": 3e-3, "codec=affine4": 0.04, "keys=affine4-channel+values=f32": 0.03,
			"keys=affine4-channel+storage=random:0.5": 0.03,
		} {
			for _, size := range []int{40, 128} {
				h, keys, values := filled(t, text, size, 300, 0)
				queries := normals(rand.New(rand.NewPCG(3, 4)), 3*size, 1/math.Sqrt(float64(size)))
				outputs := slices.Clone(queries)
				h.Attend(outputs, outputs, softmax, new(Scratch))
				for index, got := range outputs {
					var want, total float64
					for position, key := range keys {
						weight := math.Exp(dot(key, queries[index/size*size:]))
						want, total = want+weight*float64(values[position][index%size]), total+weight
					}
					if !(math.Abs(float64(got)-want/total) <= limit) {
						t.Fatalf("%v, %s, size %d: output %d is %v, want %v", tier, text, size, index, got, want/total)
					}
				}
			}
		}
	})
}

func TestAffineErrsByHalfAStep(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, codec := range slices.DeleteFunc(slices.Clone(codecs), func(c *Codec) bool { return c.bits == 0 }) {
		values, got := normals(random, Tokens*64, 3), make([]float32, Tokens*64)
		clear(values[:64])
		codec.decodeByToken(got, codec.encode(values), new(Scratch))
		if codec.byChannel {
			values, got = transposed(values, 64), transposed(got, 64)
		}
		for index, value := range values {
			group := values[index/codec.group()*codec.group():][:codec.group()]
			low, high := float64(slices.Min(group)), float64(slices.Max(group))
			// A float16 is within 2⁻¹¹ of its value, which counts once for the offset and once for the scale.
			limit := (high-low)/float64(int(1)<<codec.bits-1)/2 + (high-low+math.Abs(low))/2048
			if !(math.Abs(float64(got[index]-value)) <= limit) {
				t.Fatalf("%s: %v became %v, in a group from %v to %v", codec.Name, value, got[index], low, high)
			}
		}
	}
	// With a step of 1, halves go to the even code.
	values, got := make([]float32, Tokens*32), make([]float32, Tokens*32)
	copy(values, []float32{15, 0.5, 1.5, 2.5, 7.4})
	codec, _ := codecNamed("affine4")
	codec.decode(got, codec.encode(values), new(Scratch))
	if !slices.Equal(got[:5], []float32{15, 0, 2, 2, 7}) {
		t.Errorf("got %v", got[:5])
	}
}

func TestEnvelopeBoundsEveryProduct(t *testing.T) {
	random, s := rand.New(rand.NewPCG(7, 8)), new(Scratch)
	for trial := range 200 {
		size, settings := 1+random.IntN(80), Plain()
		settings.Read = Read{Policy: Envelope, Recent: 1}
		h := NewHead(&settings, Place{KeySize: size, ValueSize: size}, 0)
		// From below float16's smallest value to near its largest. Equal keys leave the bound no slack.
		scale, keys := math.Pow(10, 13*random.Float64()-9), [][]float32{}
		for position := range Tokens {
			keys = append(keys, normals(random, size, scale))
			if trial%2 == 0 {
				keys[position] = keys[0]
			}
			h.Append(keys[position], keys[position], s)
		}
		bounds := make([]float32, 2*size)
		formats.F16.Decode(bounds, h.bounds[0])
		s.queries, s.merits = normals(random, size, 1), make([]float32, 1)
		bound := float64(h.envelopeScores(0, s)[0])
		for _, key := range keys {
			for channel, value := range key {
				if !(bounds[channel] <= value && value <= bounds[size+channel]) {
					t.Fatalf("%v is outside its bounds, %v and %v", value, bounds[channel], bounds[size+channel])
				}
			}
			if product := dot(key, s.queries); !(product <= bound) {
				t.Fatalf("a product is %v, above its bound of %v", product, bound)
			}
		}
	}
}

func TestEnvelopeBoundsTheKeysAsTheyAreRead(t *testing.T) {
	const size, pages = 40, 6
	for _, codec := range codecs {
		for _, storage := range []string{"uniform", "recent:32", "random:0.5"} {
			h, keys, _ := filled(t, "read=envelope:0:1:1+keys="+codec.Name+"+storage="+storage, size, pages*Tokens,
				2*Tokens)
			read, bounds := make([]float32, len(h.keys.tail)), make([]float32, 2*size)
			for number, p := range h.keys.pages {
				p.codec.decodeByToken(read, p.data, new(Scratch))
				formats.F16.Decode(bounds, h.bounds[number])
				for channel := range size {
					var both []float32
					for token := range Tokens {
						both = append(both, read[token*h.keys.width+channel], keys[number*Tokens+token][channel])
					}
					// These are below 8, where float16s are at most 2⁻⁸ apart.
					below, above := slices.Min(both)-bounds[channel], bounds[size+channel]-slices.Max(both)
					if !(min(below, above) >= 0 && max(below, above) <= 1.0/256) {
						t.Fatalf("%s, %s, page %d: the bounds of %v are %v and %v", codec.Name, storage, number, both,
							bounds[channel], bounds[size+channel])
					}
				}
			}
		}
	}
}

func TestReadPolicies(t *testing.T) {
	const size, needle = 32, 100
	for text, want := range map[string][]int{
		"read=window:17:20": {0, 1, 11, 12}, "read=window:0:1": {12}, "read=envelope:16:8:1": {0, needle / Tokens, 12},
		"read=oracle:0:9:1":    {needle / Tokens, 11, 12},
		"read=envelope:0:1:12": {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12},
	} {
		h, keys, _ := filled(t, text, size, needle, 0)
		s, query := new(Scratch), normals(rand.New(rand.NewPCG(9, 9)), size, 0.2)
		loud := slices.Clone(query)
		for index := range loud {
			loud[index] *= 40
		}
		h.Append(loud, loud, s)
		for _, key := range keys[:99] {
			h.Append(key, key, s)
		}
		s.queries = query
		if got := h.choose(h.masses(softmax, s), s); !slices.Equal(got, want) {
			t.Errorf("%s reads %v, want %v", text, got, want)
		}
		h.Watch = true
		h.Attend(query, make([]float32, size), softmax, s)
		if (h.Counts.Mass > 0.99) != slices.Contains(want, needle/Tokens) ||
			h.Counts.PagesRead != int64(len(want)-1) || h.Counts.PagesStored != 12 {
			t.Errorf("%s counts %+v", text, h.Counts)
		}
	}
}

func TestCountedBytesAreThoseOfThePositionsHeld(t *testing.T) {
	// 200 positions are 12 pages and a tail of 8. A ggml block of 32 values takes 34 bytes as q8_0, and 18 as q4_0.
	for _, c := range []struct {
		settings       string
		channels, want int // want is for the keys and the values together
	}{
		{"codec=f32", 64, 2 * 200 * 64 * 4},
		{"codec=f32", 40, 2 * 200 * 40 * 4},
		{"codec=f16", 40, 2 * (192*40*2 + 8*40*4)},
		{"codec=f16+tail=packed", 40, 2 * 200 * 40 * 2},
		{"codec=q8_0+tail=packed", 64, 2 * 200 * 2 * 34},
		{"codec=q4_0+tail=packed", 40, 2 * 200 * 2 * 18},
		{"codec=affine4", 64, 2 * (192*64*5/8 + 8*64*4)},
		{"codec=affine4+read=envelope:0:1:1", 64, 2*(192*64*5/8+8*64*4) + 12*64*2*2},
		{"keys=affine4-channel+values=f32", 40, 12*40*(8+4) + 8*40*4 + 200*40*4},
		{"codec=q8_0+storage=recent:40", 32, 2 * (9*16*34 + 3*16*32*2 + 8*32*4)},
		{"codec=q8_0+storage=random:1+tail=packed", 32, 2 * (192*32*2 + 8*34 + 8*32*4)},
	} {
		h, _, _ := filled(t, c.settings, c.channels, 200, 100)
		var size Size
		h.AddSize(&size)
		if size.Bytes() != int64(c.want) || size.Pages != 12 {
			t.Errorf("%s with %d channels: counted %+v, want %d bytes", c.settings, c.channels, size, c.want)
		}
	}
}

func TestCountedBytesEqualTheBuffersOfWholePages(t *testing.T) {
	for _, codec := range codecs {
		all := []string{"storage=uniform", "storage=recent:40+read=envelope:0:1:1", "storage=oracle"}
		for _, policies := range all {
			h, _, _ := filled(t, "keys="+codec.Name+"+values=affine4+"+policies, 64, 192, 100)
			var size Size
			h.AddSize(&size)
			buffers := 0
			for _, p := range slices.Concat(h.keys.pages, h.values.pages) {
				buffers += cap(p.data)
			}
			for _, data := range h.bounds {
				buffers += cap(data)
			}
			if size.Bytes() != int64(buffers) {
				t.Errorf("%s, %s: counted %+v, and the buffers hold %d", codec.Name, policies, size, buffers)
			}
		}
	}
}

// constant is a selector that always says the same.
type constant float64

func (c constant) Logit(*Features) float64 { return float64(c) }

func TestSelectorsAndTheOracle(t *testing.T) {
	settings, s := Plain(), new(Scratch)
	if err := settings.Apply("codec=affine4+storage=oracle"); err != nil {
		t.Fatal(err)
	}
	// The keys lie on the codec's grid. The values' outlier makes its step 40, and an error of 13 on all the others.
	key, value := make([]float32, 32), slices.Repeat([]float32{13}, 32)
	for index := range key {
		key[index] = float32(index % 16)
	}
	value[0], value[1] = 0, 600
	var examples []Example
	for _, c := range []struct {
		storage      Storage
		keys, values int64
	}{{Storage{Oracle, 0}, 0, 1}, {Storage{Learned, 0}, 0, 0}, {Storage{Learned, 2}, 1, 1}} {
		settings.Storage, settings.Selector = c.storage, constant(-1)
		h := NewHead(&settings, Place{Layer: 1, Layers: 5, Head: 2, Heads: 3, KeySize: 32, ValueSize: 32}, 48)
		h.Learn = func(example Example) { examples = append(examples, example) }
		for range Tokens {
			h.Append(key, value, s)
		}
		var size Size
		h.AddSize(&size)
		if size.EscapedKeys != c.keys || size.EscapedValues != c.values || h.Counts.Selections != 2 {
			t.Errorf("%+v: %+v", c.storage, size)
		}
	}
	want := Example{
		Features{0, 0, 0.25, 1, 0, math.Log(33), 16, 32, math.Sqrt((30*169 + 360000) / 32.0), math.Log(601), 0,
			1.0 / 32, 2}, true, 320, 1024,
	}
	got, near := examples[1], func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
	sameSizes := got.Bytes(false) == want.PackedBytes && got.Bytes(true) == want.EscapedBytes
	if !got.Unsafe || examples[0].Unsafe || !sameSizes || !slices.EqualFunc(got.Features[:], want.Features[:], near) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSettingsAsText(t *testing.T) {
	for _, text := range []string{
		"codec=q4_0+rotate=on+tail=packed+storage=learned:-1.5+read=window:0:64",
		"keys=affine2-channel+values=f16+storage=oracle+read=envelope:256:1024:4",
	} {
		if settings := Plain(); settings.Apply(text) != nil || settings.String() != text {
			t.Errorf("%s reads as %s", text, settings)
		}
	}
	for text, want := range map[string]string{
		"codec=q3": "the codecs are", "codec=affine4-channel": "keys only", "read=window:4": "read policies",
		"read=window:4:0":  "at least 1",
		"storage=random:2": "from 0 to 1", "storage=recent:nan": "no number", "bits=4": "the settings are",
		"rotate=yes":                       "rotate=on|off",
		"keys=affine4-channel+tail=packed": "needs tail=f32",
	} {
		if settings := Plain(); !strings.Contains(fmt.Sprint(settings.Apply(text)), want) {
			t.Errorf("%s is not refused with %q", text, want)
		}
	}
}
