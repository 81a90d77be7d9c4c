//go:build gpu

package gpu

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
)

// crossesAsStored checks a matrix's weights, and that its stored bytes are what crosses.
func crossesAsStored(t *testing.T, tuning Tuning, draw func(t *trial) *device.Matrix) {
	t.Helper()
	var matrix *device.Matrix
	traffic := passes(t, tuning, check{name: t.Name(), run: func(t *trial) {
		matrix = draw(t)
		t.keepDecoded(band{matrix, 0, matrix.Rows})
	}}).Traffic()
	if traffic.Bytes[Weights] != matrix.Bytes || traffic.Matrices[matrix.Name] != matrix.Bytes {
		t.Errorf("%s has %d bytes, and %+v crossed", matrix.Name, matrix.Bytes, traffic)
	}
}

func TestEveryFormatCrossesAsStored(t *testing.T) {
	for _, name := range decodedFormats {
		t.Run(name, func(t *testing.T) {
			format, _ := formats.ByName(name)
			columns := (769/format.BlockWeights | 1) * format.BlockWeights
			for _, tuning := range []Tuning{{}, cramped} {
				crossesAsStored(t, tuning, func(t *trial) *device.Matrix { return t.anyBlocks(name, 101, columns) })
			}
		})
	}
}

func TestGridsCrossAsStored(t *testing.T) {
	const rows, columns = 261, 518
	for _, codes := range []device.Number{device.E2M1, device.E4M3, device.E5M2} {
		for index, block := range [][2]int{{1, 16}, {1, 32}, {1, columns}, {rows, columns}, {128, 128}} {
			draw := func(t *trial) *device.Matrix {
				return t.anyGrid(codes, scaleNumbers[index], rows, columns, block[0], block[1])
			}
			crossesAsStored(t, Tuning{}, draw)
			// Each load then has the lines that it uses.
			passes(t, cramped, check{name: "grids", run: func(t *trial) { t.keepDecoded(band{draw(t), 7, rows - 9}) }})
		}
	}
}

func TestEveryHalfSurvivesAsAWeightAndAsAScale(t *testing.T) {
	var halves, blocks []byte
	for half := range 1 << 16 {
		halves = append(halves, byte(half), byte(half>>8))
		if exponent := half >> 10 & 31; exponent == 0 || exponent == 31 {
			blocks = append(append(blocks, byte(half), byte(half>>8)), slices.Repeat([]byte{0x8f}, 16)...)
		}
	}
	q4, _ := formats.ByName("Q4_0")
	passes(t, Tuning{}, check{name: "halves", run: func(t *trial) {
		t.keep(storedMatrix(formats.F16, 256, 256, halves).Decode(t))
		t.keep(storedMatrix(formats.BF16, 256, 256, halves).Decode(t))
		t.keepDecoded(band{storedMatrix(q4, 4096, 32, blocks), 0, 4096})
	}})
}

func TestMixedBandsShareLoads(t *testing.T) {
	const columns = 256
	var bands []band
	c := check{name: "mixed", run: func(t *trial) {
		matrices := []*device.Matrix{
			t.anyBlocks("MXFP4", 5, columns), t.anyGrid(device.E2M1, device.E8M0, 5, columns, 1, 32),
			t.anyGrid(device.E4M3, device.E8M0, 5, columns, 1, columns), t.anyBlocks("F32", 5, columns),
			t.anyBlocks("Q6_K", 5, columns),
			// These two are decoded on the host.
			t.anyBlocks("IQ2_XS", 5, columns), t.anyGrid(device.E4M3, device.Float16, 5, columns, 2, 7),
		}
		bands = nil
		for index := range 2 * mostParts {
			bands = append(bands, band{matrices[index%len(matrices)], t.rand.IntN(3), t.rand.IntN(4)})
		}
		t.keepDecoded(bands...)
	}}
	passAll(t, c)
	w := openDevice(t.Context(), t, backendFor(t, cramped), 1<<20)
	if loads := w.loadsOf(bands, math.MaxInt32); len(loads) != 2 {
		t.Errorf("there are %d loads", len(loads))
	}
}

func TestEmbedSendsEachRowOnce(t *testing.T) {
	const rows, columns, tokens = 300, 288, 700
	for _, name := range []string{"F32", "BF16", "Q5_0"} {
		for _, tuning := range []Tuning{{}, cramped} {
			var used map[int32]bool
			traffic := passes(t, tuning, check{name: "Embed", run: func(t *trial) {
				matrix, target, ids := t.matrix(name, rows, columns), t.random(tokens, 101), make([]int32, tokens)
				used = map[int32]bool{}
				for index := range ids {
					ids[index] = t.rand.Int32N(rows)
					used[ids[index]] = true
				}
				t.Embed(target.Columns(2, 97), matrix, ids, 3.3, 250)
				t.keep(target)
			}}).Traffic()
			format, _ := formats.ByName(name)
			if got, want := traffic.Bytes[Weights], int64(len(used)*format.Bytes(columns)); got != want {
				t.Errorf("%d bytes of %s crossed, want %d", got, name, want)
			}
		}
	}
}

var errUnreadable = errors.New("the file is cut short")

type unreadable struct{ *memorySource }

func (unreadable) ReadRows(*device.Stage, []byte, int, int) error { return errUnreadable }

func TestAFailedReadFailsTheDevice(t *testing.T) {
	w := openDevice(t.Context(), t, backendFor(t, cramped), 1<<20)
	matrix := matrixOf("Q8_0", 2, 32, make([]float32, 64))
	matrix.Source = unreadable{matrix.Source.(*memorySource)}
	if matrix.Decode(w); !errors.Is(w.Err(), errUnreadable) {
		t.Errorf("the error is %v", w.Err())
	}
}
