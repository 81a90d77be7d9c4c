package view

import (
	"errors"
	"fmt"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

func parseQuant(arguments string) (View, error) {
	name, scope, expertsOnly := strings.Cut(arguments, ",")
	format, err := parseFormat(name)
	if err != nil {
		return View{}, err
	}
	if expertsOnly && !strings.EqualFold(strings.TrimSpace(scope), "experts") {
		return View{}, fmt.Errorf("%q cannot follow the format: only \"experts\" can", scope)
	}
	return View{Apply: func(network *blocks.Network, _ Evidence) ([]string, error) {
		var r rounding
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
	var known []string
	for _, format := range formats.All() {
		if format.CanEncode() && format.Group > 0 {
			known = append(known, format.Name)
		}
	}
	return nil, fmt.Errorf(
		"cannot round to %q: use one of %s\nfor other formats, make a file with llama-quantize and name that",
		name, strings.Join(known, ", "))
}

// rounding counts the matrices that a view would round, and those that it cannot.
type rounding struct {
	chosen, unfit int
	unfitFormat   *formats.Format
}

func (r *rounding) round(matrix *device.Matrix, format *formats.Format) {
	r.chosen++
	if matrix.Columns%format.BlockWeights != 0 {
		r.unfit, r.unfitFormat = r.unfit+1, format
		return
	}
	matrix.Source = rounded{matrix.Source, matrix.Columns, format}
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
		return []string{fmt.Sprintf(
			"%d of %d matrices are left as they are, since their rows are no multiple of %s's block of %d",
			r.unfit, r.chosen, format.Name, format.BlockWeights)}, nil
	}
	return nil, nil
}

// rounded is a matrix as it would be after a conversion to a format.
type rounded struct {
	device.Source
	columns int
	format  *formats.Format
}

// Load implements device.Source.
func (r rounded) Load(stage *device.Stage, firstRow, rows int, integer bool) error {
	if err := r.Source.Load(stage, firstRow, rows, false); err != nil {
		return err
	}
	encoded := stage.Bytes(r.format.Bytes(r.columns))
	for row := range rows {
		r.format.Encode(encoded, stage.Band.Floats(row))
		if integer {
			r.format.Unpack(stage.Band.Integers(row), encoded)
		} else {
			r.format.Decode(stage.Band.Floats(row), encoded)
		}
	}
	return nil
}
