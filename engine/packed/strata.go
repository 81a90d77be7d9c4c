package packed

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// strata is one matrix of a Strata-Coder expert. A row is codebook entries end to end, scaled in equal
// groups and multiplied by a basis in runs of 64, plus that row of left × right.
type strata struct {
	*base
	codebook *codebook
	scales   *container.Tensor // [rows, groups]
	left     *container.Tensor // [rows, rank]
	right    *container.Tensor // [rank, columns]
}

func (o *opener) strata() *strata {
	o.refuseStack()
	book := o.codebook()
	m := &strata{base: o.base, codebook: book}
	m.scales, m.left, m.right = o.need(".scales"), o.need(".u_svd"), o.need(".v_svd")
	if o.err != nil {
		return nil
	}
	m.format = book.format
	if o.columns%basisSize != 0 || o.columns%book.tile != 0 {
		o.failf(o.codes, "needs a multiple of %d and of %d columns, not %d; check that config.json belongs to it",
			basisSize, book.tile, o.columns)
	}
	rowBytes := pieces(o.columns/book.tile*book.bits, 8)
	if len(o.codes.Shape) == 2 && o.codes.Shape[0] == o.rows && o.codes.Shape[1] != rowBytes {
		o.failf(o.codes, "has %d bytes in a row, but %d columns of %s take %d; check expert_tiers",
			o.codes.Shape[1], o.columns, book.format, rowBytes)
	} else {
		o.expect(o.codes, []string{"U8"}, o.rows, rowBytes)
	}
	if shape := m.scales.Shape; len(shape) != 2 || shape[0] != o.rows || shape[1] == 0 || o.columns%shape[1] != 0 {
		o.misshapen(m.scales, "equal groups for each row")
	}
	o.expectType(m.scales, "F8_E4M3", "F32", "BF16", "F16")
	if len(m.left.Shape) != 2 {
		o.misshapen(m.left, "[rows rank]")
		return nil
	}
	o.expect(m.left, floatTypes, o.rows, m.left.Shape[1])
	o.expect(m.right, floatTypes, m.left.Shape[1], o.columns)
	return m
}

// codebook finds the tier of the expert that a stem, PREFIXexperts.E.NAME, belongs to.
func (o *opener) codebook() *codebook {
	const marker = "experts."
	at := strings.LastIndex(o.stem, marker)
	number, _, _ := strings.Cut(o.stem[min(at+len(marker), len(o.stem)):], ".")
	expert, err := strconv.Atoi(number)
	if at < 0 || err != nil || expert < 0 {
		o.failf(o.codes, "is in the Strata-Coder format, which only routed experts may have")
		return nil
	}
	prefix := o.stem[:at]
	layer := o.layer(prefix)
	switch {
	case layer == nil:
		o.missing(prefix + tiersName)
		return nil
	case layer.err != nil:
		o.err = layer.err
		return nil
	case expert >= len(layer.tiers):
		o.failf(layer.tensor, "has %d entries, and none for expert %d; quantise the model again",
			len(layer.tiers), expert)
		return nil
	}
	book := &layer.codebooks[layer.tiers[expert]-1]
	if book.entries == nil || book.basis == nil {
		entries, basis := codebookNames(prefix, int(layer.tiers[expert]))
		if book.entries != nil {
			entries = basis
		}
		o.missing(entries)
		return nil
	}
	o.expect(book.basis, floatTypes, basisSize, basisSize)
	o.expectType(book.entries, floatTypes...)
	if book.bits == 0 {
		o.failf(book.entries, "has shape %v, but a codebook is [2^bits tile], with 1 to %d bits; "+
			"quantise the model again", book.entries.Shape, mostIndexBits)
	}
	return book
}

const mostIndexBits = 24

// measure takes the width of an index and of an entry from the codebook's shape, if that is sound.
func (c *codebook) measure() {
	shape := c.entries.Shape
	if len(shape) == 2 && shape[1] > 0 && bits.OnesCount(uint(shape[0])) == 1 && shape[0] <= 1<<mostIndexBits {
		c.bits, c.tile = bits.TrailingZeros(uint(shape[0])), shape[1]
	}
}

// Tensors lists all of the layer's codebooks, since one that no expert uses is no fault.
func (m *strata) Tensors() []*container.Tensor { return slices.Concat(m.own, m.codebook.layer.shared) }

func (m *strata) Prefetch(row, count int) {
	for _, tensor := range [...]*container.Tensor{m.codes, m.scales, m.left} {
		prefetchRows(tensor, row, count, m.rows)
	}
	m.right.File.Prefetch(m.right.Offset, m.right.Bytes)
}

func (m *strata) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	if err := m.checkRequest(row, count, integer); err != nil {
		return err
	}
	book := m.codebook
	if err := book.load(); err != nil {
		return err
	}
	rowBytes, groups, rank := m.codes.Shape[1], m.scales.Shape[1], m.left.Shape[1]
	scratch := stage.Values((1+rank)*m.columns + count*(groups+rank))
	entries, right := carve(&scratch, m.columns), carve(&scratch, rank*m.columns)
	scales, left := carve(&scratch, count*groups), scratch
	scalesErr := readFloats(stage, m.scales, scales, row*groups)
	leftErr := readFloats(stage, m.left, left, row*rank)
	rightErr := readFloats(stage, m.right, right, 0)
	if err := cmp.Or(scalesErr, leftErr, rightErr); err != nil {
		return err
	}
	indices := stage.Bytes(count*rowBytes + 3)
	if err := m.codes.ReadLines(indices[:count*rowBytes], row, rowBytes); err != nil {
		return err
	}
	for index := range count {
		weights := stage.Band.Floats(bandRow + index)
		book.lookUp(entries, indices[index*rowBytes:])
		formats.ScaleRuns(entries, carve(&scales, groups), m.columns/groups)
		book.panel.Multiply(&tiles.Product{
			Count: m.columns / basisSize, Input: tiles.Input{Floats: entries, Stride: basisSize}, Output: weights,
			Stride: basisSize,
		})
		for unit, factor := range carve(&left, rank) {
			vector.AddScaled(weights, right[unit*m.columns:], factor)
		}
	}
	return nil
}

// readFloats fills values from an element of a tensor on.
func readFloats(stage *device.Stage, tensor *container.Tensor, values []float32, first int) error {
	data := stage.Bytes(len(values) * scaleBytes(tensor))
	if err := tensor.ReadLines(data, first, scaleBytes(tensor)); err != nil {
		return err
	}
	decodeScales(tensor, values, data, 1)
	return nil
}
