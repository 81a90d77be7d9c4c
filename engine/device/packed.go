package device

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// packedMatrix is a whole matrix in one panel that lasts. Each tiles.RowStep rows are packed when first
// needed, so an expert that no token chooses takes no memory.
type packedMatrix struct {
	panel tiles.Panel
	steps []sync.Once
}

// nibbles holds, by a format's name, the four-bit form of those that have one.
var nibbles = sync.OnceValue(func() map[string]*tiles.Nibbles {
	byName := map[string]*tiles.Nibbles{}
	for _, format := range formats.All() {
		if values, few := format.FewCodes(); few {
			byName[format.Name] = tiles.NewNibbles(values)
		}
	}
	return byName
})

// packedKind is the smallest form in which a matrix can be multiplied.
func (w *Workspace) packedKind(matrix *Matrix) tiles.Kind {
	kind := w.kind(matrix)
	if kind.Integer() && tiles.HasNibbleTiles() {
		kind.Nibbles = nibbles()[matrix.Format]
	}
	return kind
}

// PackedBytes is the memory that KeepPacked takes for a matrix. It is 0 for one that is not worth
// keeping: as float32, weights that are stored narrower take longer to fetch than to decode.
func (w *Workspace) PackedBytes(matrix *Matrix) int {
	kind := w.packedKind(matrix)
	if !kind.Integer() && matrix.Role != Router {
		return 0
	}
	return alignUp(4 * tiles.PanelWords(kind, matrix.Rows, matrix.Columns))
}

// KeepPacked is for matrices that multiply a few tokens many times, where unpacking would take longer
// than multiplying. They are unpacked once and held until Close. No result changes. It may be called once.
func (w *Workspace) KeepPacked(matrices []*Matrix) (err error) {
	total := 0
	for _, matrix := range matrices {
		total += w.PackedBytes(matrix)
	}
	if total == 0 {
		return nil
	}
	if w.packedMemory, err = mapMemory(total); err != nil {
		return fmt.Errorf("cannot reserve %d MiB for weights: %w; lower --memory", total>>20, err)
	}
	w.packed = make(map[*Matrix]*packedMatrix, len(matrices))
	free := w.packedMemory
	for _, matrix := range matrices {
		if bytes := w.PackedBytes(matrix); bytes > 0 {
			packed := &packedMatrix{panel: tiles.Panel{Cold: true}, steps: make([]sync.Once, Pieces(matrix.Rows, tiles.RowStep))}
			packed.panel.Adopt(unsafe.Slice((*float32)(unsafe.Pointer(&free[0])), bytes/4))
			packed.panel.Reset(w.packedKind(matrix), matrix.Rows, matrix.Columns)
			w.packed[matrix], free = packed, free[bytes:]
		}
	}
	return nil
}

// panel returns rows of a matrix, from a multiple of tiles.RowStep on, ready to multiply: those that are
// kept, or else packed into scratch.
func (w *Workspace) panel(stage *Stage, scratch *tiles.Panel, matrix *Matrix, firstRow, rows int) tiles.Panel {
	packed := w.packed[matrix]
	if packed == nil {
		scratch.Reset(w.kind(matrix), rows, matrix.Columns)
		w.pack(stage, scratch, 0, matrix, firstRow, rows)
		return *scratch
	}
	for row := firstRow; row < firstRow+rows; row += tiles.RowStep {
		packed.steps[row/tiles.RowStep].Do(func() {
			w.pack(stage, &packed.panel, row, matrix, row, min(tiles.RowStep, matrix.Rows-row))
		})
	}
	return packed.panel.Rows(firstRow, rows)
}
