//go:build gpu

package gpu

import (
	"sort"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
)

// band is consecutive rows of a matrix.
type band struct {
	matrix         *device.Matrix
	firstRow, rows int
}

// decode fills target with the rows of some bands, end to end, as float32. All have one number of columns, and target
// has no gaps between its rows. Any scratch that it takes is released again.
func (w *workspace) decode(target device.Tensor, bands ...band) {
	const stageBytesPerWeight = 10 // as stored, as a float and as a code
	if len(bands) == 0 {
		return
	}
	columns := bands[0].matrix.Columns
	ends, rows := make([]int, len(bands)), 0 // among the target's rows
	for index, b := range bands {
		rows += b.rows
		ends[index] = rows
		w.expectStageBytes(tiles.StripRows*stageBytesPerWeight*columns + b.matrix.HeldBytes)
		w.countMatrix(b.matrix, 4*b.rows*columns)
	}
	w.upload(target, Weights, 4*rows*columns, 4*columns, func(offset int, piece []byte) {
		values := asWords[float32](piece)
		first, count := offset/4/columns, len(values)/columns
		var strips []band
		var starts []int // among the piece's rows
		for done := 0; done < count; done += strips[len(strips)-1].rows {
			index := sort.SearchInts(ends, first+done+1)
			b, left := bands[index], ends[index]-first-done
			strips = append(strips, band{b.matrix, b.firstRow + b.rows - left, min(tiles.StripRows, left, count-done)})
			starts = append(starts, done)
		}
		w.each(len(strips), func(stage *device.Stage, index int) {
			w.Fail(strips[index].load(stage, values[starts[index]*columns:]))
		})
	})
}

// load decodes a band of at most tiles.StripRows rows on the host.
func (b band) load(stage *device.Stage, target []float32) error {
	stage.Band.Reset(b.matrix.Kind, b.matrix.Columns)
	if err := b.matrix.Source.Load(stage, b.firstRow, b.rows, false); err != nil {
		return err
	}
	for row := range b.rows {
		copy(target[row*b.matrix.Columns:], stage.Band.Floats(row))
	}
	return nil
}

func (w *workspace) Decode(target device.Tensor, matrix *device.Matrix, firstRow int) {
	w.decode(target, band{matrix, firstRow, extent(target) / matrix.Columns})
}

func (w *workspace) Embed(target device.Tensor, matrix *device.Matrix, ids []int32, scale float32, firstColumn int) {
	defer w.fallBack("Embed", &target)()
	w.host.Embed(target, matrix, ids, scale, firstColumn)
}
