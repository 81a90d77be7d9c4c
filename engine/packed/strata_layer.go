package packed

import (
	"encoding/binary"
	"slices"
	"strconv"
	"sync"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
)

const (
	tiersName = "expert_tiers"
	basisSize = 64
)

// strataLayer is what the Strata-Coder experts of one layer share.
type strataLayer struct {
	tensor    *container.Tensor // of the tiers
	tiers     []uint8
	err       error // from reading them
	codebooks [3]codebook
	shared    []*container.Tensor
}

// codebook belongs to one tier of one layer. It takes about 32 KB once it has been used.
type codebook struct {
	layer          *strataLayer
	format         string
	entries, basis *container.Tensor // nil if missing
	bits, tile     int               // 0 if entries is misshapen

	once   sync.Once
	err    error
	values []float32   // [2^bits, tile]
	panel  tiles.Panel // the basis, transposed
}

// Tiers returns each expert's tier, from 1 to 3, and the name of the tensor that holds them. The
// prefix ends with a dot. tiers is nil if the layer has none.
func (f *Finder) Tiers(prefix string, experts int) (tiers []uint8, name string, err error) {
	layer := f.layer(prefix)
	switch {
	case layer == nil:
		return nil, "", nil
	case layer.err != nil:
		return nil, "", layer.err
	case len(layer.tiers) != experts:
		return nil, "", layer.tensor.Errorf("has %d entries for %d experts; check that config.json belongs to it",
			len(layer.tiers), experts)
	}
	return slices.Clone(layer.tiers), layer.tensor.Name, nil
}

func codebookNames(prefix string, tier int) (entries, basis string) {
	return prefix + "sc_lut_tier" + strconv.Itoa(tier), prefix + "sc_qbasis_tier" + strconv.Itoa(tier)
}

// layer returns nil for a layer without tiers.
func (f *Finder) layer(prefix string) *strataLayer {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if layer := f.layers[prefix]; layer != nil {
		return layer
	}
	tensor := f.tensors[prefix+tiersName]
	if tensor == nil {
		return nil
	}
	layer := &strataLayer{tensor: tensor, shared: []*container.Tensor{tensor}}
	layer.tiers, layer.err = readTiers(tensor)
	for index := range layer.codebooks {
		book := &layer.codebooks[index]
		entries, basis := codebookNames(prefix, index+1)
		book.layer = layer
		book.format = "SC-tier" + strconv.Itoa(index+1)
		book.entries = f.tensors[entries]
		book.basis = f.tensors[basis]
		if book.entries != nil {
			book.measure()
		}
		layer.shared = append(layer.shared, present(book.entries, book.basis)...)
	}
	f.layers[prefix] = layer
	return layer
}

func readTiers(tensor *container.Tensor) ([]uint8, error) {
	const mostExperts = 1 << 20
	if !slices.Contains(integerTypes, tensor.Type) || len(tensor.Shape) != 1 || tensor.Shape[0] == 0 ||
		tensor.Shape[0] > mostExperts {
		return nil, tensor.Errorf("is %s of shape %v, but must be one integer for each expert; "+
			"quantise the model again", tensor.Type, tensor.Shape)
	}
	values, err := tensor.Integers()
	if err != nil {
		return nil, err
	}
	lowest := int64(1)
	if slices.Contains(values, 0) {
		lowest = 0
	}
	tiers := make([]uint8, len(values))
	for expert, value := range values {
		if value < lowest || value > lowest+2 {
			return nil, tensor.Errorf("gives expert %d tier %d, but its tiers run from %d to %d; "+
				"quantise the model again", expert, value, lowest, lowest+2)
		}
		tiers[expert] = uint8(value - lowest + 1)
	}
	return tiers, nil
}

func (c *codebook) load() error {
	c.once.Do(func() {
		var stage device.Stage
		c.values = make([]float32, c.tile<<c.bits)
		basis := make([]float32, basisSize*basisSize)
		c.err = readFloats(&stage, c.entries, c.values, 0)
		if c.err == nil {
			c.err = readFloats(&stage, c.basis, basis, 0)
		}
		c.panel.Reset(tiles.Kind{}, basisSize, basisSize)
		for input := range basisSize {
			c.panel.SetColumn(input, basis[input*basisSize:])
		}
	})
	return c.err
}

// lookUp fills a row with the entries that a bit stream of indices names. Three spare bytes must follow the stream.
func (c *codebook) lookUp(row []float32, stream []byte) {
	values, bits, mask := c.values, uint(c.bits), uint32(1)<<c.bits-1
	index := func(bit uint) int { return int(binary.LittleEndian.Uint32(stream[bit/8:bit/8+4]) >> (bit % 8) & mask) }
	// A copy of a known size is a move or two, not a call.
	switch c.tile {
	case 4:
		for at, bit := 0, uint(0); at < len(row); at, bit = at+4, bit+bits {
			from := 4 * index(bit)
			entry := [4]float32(values[from : from+4])
			*(*[4]float32)(row[at : at+4]) = entry
		}
	case 8:
		for at, bit := 0, uint(0); at < len(row); at, bit = at+8, bit+bits {
			from := 8 * index(bit)
			entry := [8]float32(values[from : from+8])
			*(*[8]float32)(row[at : at+8]) = entry
		}
	default:
		for at, bit := 0, uint(0); at < len(row); at, bit = at+c.tile, bit+bits {
			copy(row[at:at+c.tile], values[c.tile*index(bit):])
		}
	}
}
