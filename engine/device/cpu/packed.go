package cpu

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/moeval/moeval/engine/device"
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
func (w *workspace) packedKind(matrix *device.Matrix) tiles.Kind {
	kind := w.kind(matrix)
	if kind.Integer() && tiles.HasNibbleTiles() {
		kind.Nibbles = nibbles()[matrix.Format]
	}
	return kind
}

// ResidentBytes leaves out floats: as float32, weights that are stored narrower take longer to fetch than to decode.
func (w *workspace) ResidentBytes(matrix *device.Matrix) int {
	kind := w.packedKind(matrix)
	if !kind.Integer() && matrix.Role != device.RouterWeights {
		return 0
	}
	return alignUp(4 * tiles.PanelWords(kind, matrix.Rows, matrix.Columns))
}

// KeepResident also has all other weights used where the system caches them, neither copied nor read ahead.
func (w *workspace) KeepResident(matrices []*device.Matrix) (err error) {
	for _, worker := range w.workers {
		worker.Stage.InPlace = true
	}
	total := 0
	for _, matrix := range matrices {
		total += w.ResidentBytes(matrix)
	}
	if total == 0 {
		return nil
	}
	w.packedMemory, err = mapMemory(total, len(w.workers))
	if err != nil {
		return fmt.Errorf("cannot reserve %d MiB for weights: %w; lower --memory", total>>20, err)
	}
	w.packed = make(map[*device.Matrix]*packedMatrix, len(matrices))
	free := w.packedMemory
	for _, matrix := range matrices {
		if bytes := w.ResidentBytes(matrix); bytes > 0 {
			steps := device.Pieces(matrix.Rows, tiles.RowStep)
			packed := &packedMatrix{panel: tiles.Panel{Cold: true}, steps: make([]sync.Once, steps)}
			packed.panel.Adopt(unsafe.Slice((*float32)(unsafe.Pointer(&free[0])), bytes/4))
			packed.panel.Reset(w.packedKind(matrix), matrix.Rows, matrix.Columns)
			w.packed[matrix], free = packed, free[bytes:]
		}
	}
	return nil
}

// panel returns rows of a matrix, from a multiple of tiles.RowStep on, ready to multiply: those that are
// kept, or else packed into scratch.
func (w *workspace) panel(
	stage *device.Stage, scratch *tiles.Panel, matrix *device.Matrix, firstRow, rows int,
) tiles.Panel {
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
