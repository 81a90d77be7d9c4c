package view

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/recipe"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

func parseQuant(arguments string) (View, error) {
	if path, isRecipe := strings.CutPrefix(strings.TrimSpace(arguments), "@"); isRecipe {
		return parseRecipe(path)
	}
	name, scope, expertsOnly := strings.Cut(arguments, ",")
	format, err := parseFormat(name)
	if err != nil {
		return View{}, err
	}
	if expertsOnly && !strings.EqualFold(strings.TrimSpace(scope), "experts") {
		return View{}, fmt.Errorf("%q cannot follow the format: only \"experts\" can", scope)
	}
	return View{Rounds: true, Apply: func(network *blocks.Network, evidence Evidence) ([]string, error) {
		r := newRounding(evidence)
		for _, layer := range network.Layers {
			for _, matrix := range layer.Weights {
				if matrix.Role == device.Expert || !expertsOnly && matrix.Role == device.Projection {
					r.round(matrix, format)
				}
			}
		}
		return r.report()
	}}, nil
}

func parseFormat(name string) (*formats.Format, error) {
	if format, ok := formats.ByName(strings.TrimSpace(name)); ok && format.CanEncode() {
		return format, nil
	}
	return nil, fmt.Errorf(
		"cannot round to %q: use one of %s\nfor other formats, make a file with llama-quantize and name that",
		name, recipe.Encodable())
}

// superBlock is the number of weights in a block of the formats that fall back on another.
const superBlock = 256

const lackingWarning = "the imatrix has nothing for %s, so no importance weights the rounding there"

const ownQuantiserWarning = "it is rounded by moeval's own quantisers, which lose less than llama-quantize's: " +
	"a file of the same types from that program is likely to have a higher KLD"

// roundsOtherwise reports whether a format's codes differ from those that llama-quantize would choose.
func roundsOtherwise(format *formats.Format, weighted bool) bool {
	asGGML := []string{"F32", "F16", "BF16", "Q8_0", "Q5_0", "Q4_0", "MXFP4", "Q2_0"}
	return !slices.Contains(asGGML, format.Name) || weighted && imatrix.Weighs(format)
}

// rounding counts the matrices that a view would round, and those that it cannot round as it is asked to.
type rounding struct {
	Evidence

	chosen, unfit int
	unfitFormat   *formats.Format
	fallenBack    map[*formats.Format]int // by the format that was asked for
	unweighted    []string
	otherwise     bool // than llama-quantize, for some matrix
}

func newRounding(evidence Evidence) *rounding {
	return &rounding{Evidence: evidence, fallenBack: map[*formats.Format]int{}}
}

func (r *rounding) round(matrix *device.Matrix, asked *formats.Format) {
	r.chosen++
	format := asked
	if fallback := recipe.Fallback(asked); asked.BlockWeights == superBlock && matrix.Columns%superBlock != 0 &&
		fallback != nil {
		format = fallback
	}
	if matrix.Columns%format.BlockWeights != 0 {
		r.unfit, r.unfitFormat = r.unfit+1, format
		return
	}
	if format != asked {
		r.fallenBack[asked]++
	}
	importance, covered := r.importanceOf(matrix)
	if r.Importance != nil && !covered && imatrix.Weighs(format) {
		r.unweighted = append(r.unweighted, matrix.Name)
	}
	r.otherwise = r.otherwise || roundsOtherwise(format, covered)
	roundMatrix(matrix, format, importance)
}

// importanceOf returns what formats.Format.EncodeWeighted takes for each of a matrix's rows.
func (e Evidence) importanceOf(matrix *device.Matrix) (ofRow func(row int) []float32, covered bool) {
	if e.FromFolder {
		own, covered := e.Importance[matrix.Tensor]
		return func(int) []float32 { return own.Slab(matrix.Expert) }, covered
	}
	source := matrix.Source
	tensor, _ := place(source, 0)
	own, covered := e.Importance[tensor]
	return func(row int) []float32 {
		_, storedRow := place(source, row)
		return own.Row(storedRow)
	}, covered
}

func roundMatrix(matrix *device.Matrix, format *formats.Format, importance func(row int) []float32) {
	matrix.Source = rounded{matrix.Source, matrix.Columns, format, importance}
	matrix.Input = device.InputFormat{} // a GGUF file declares none
	matrix.Format, matrix.Kind = format.Name, tiles.KindOf(format)
	matrix.Bytes = int64(matrix.Rows) * int64(format.Bytes(matrix.Columns))
}

func (r *rounding) report() (warnings []string, err error) {
	switch format := r.unfitFormat; {
	case r.chosen == 0:
		return nil, errors.New("the ref has no routed experts to round")
	case r.unfit == r.chosen:
		return nil, fmt.Errorf("no matrix can be rounded: none has rows that are a multiple of %s's block of %d",
			format.Name, format.BlockWeights)
	case r.unfit > 0:
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d matrices are left as they are, since their rows are no multiple of %s's block of %d",
			r.unfit, r.chosen, format.Name, format.BlockWeights))
	}
	byName := func(a, b *formats.Format) int { return strings.Compare(a.Name, b.Name) }
	for _, asked := range slices.SortedFunc(maps.Keys(r.fallenBack), byName) {
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d matrices are %s, as in llama-quantize, since their rows are no multiple of %s's block of %d",
			r.fallenBack[asked], r.chosen, recipe.Fallback(asked), asked, superBlock))
	}
	if r.unweighted != nil {
		warnings = append(warnings, fmt.Sprintf(lackingWarning, some(r.unweighted)))
	}
	if r.otherwise {
		warnings = append(warnings, ownQuantiserWarning)
	}
	return warnings, nil
}

// place is device.PlacedSource.Place for any source.
func place(source device.Source, row int) (tensor string, storedRow int) {
	if placed, is := source.(device.PlacedSource); is {
		return placed.Place(row)
	}
	return "", 0
}

// rounded is a matrix as it would be after a conversion to a format.
type rounded struct {
	device.Source
	columns    int
	format     *formats.Format
	importance func(row int) []float32
}

// Place implements device.PlacedSource.
func (r rounded) Place(row int) (tensor string, storedRow int) { return place(r.Source, row) }

// Load implements device.Source.
func (r rounded) Load(stage *device.Stage, firstRow, rows int, integer bool) error {
	if err := r.Source.Load(stage, firstRow, rows, false); err != nil {
		return err
	}
	encoded := stage.Bytes(r.format.Bytes(r.columns))
	for row := range rows {
		r.format.EncodeWeighted(encoded, stage.Band.Floats(row), r.importance(firstRow+row))
		if integer {
			r.format.Unpack(stage.Band.Integers(row), encoded)
		} else {
			r.format.Decode(stage.Band.Floats(row), encoded)
		}
	}
	return nil
}

// Encoding implements device.StoredSource.
func (r rounded) Encoding() device.Encoding { return device.BlockEncoding(r.format, r.columns) }

// ReadRows implements device.StoredSource.
func (r rounded) ReadRows(stage *device.Stage, target []byte, firstRow, rows int) error {
	size := r.format.Bytes(r.columns)
	stage.Band.Reset(tiles.Kind{}, r.columns)
	for done := 0; done < rows; done += tiles.StripRows {
		count := min(tiles.StripRows, rows-done)
		if err := r.Source.Load(stage, firstRow+done, count, false); err != nil {
			return err
		}
		encoded := stage.Bytes(size)
		for row := range count {
			r.format.EncodeWeighted(encoded, stage.Band.Floats(row), r.importance(firstRow+done+row))
			copy(target[(done+row)*size:], encoded)
		}
	}
	return nil
}
