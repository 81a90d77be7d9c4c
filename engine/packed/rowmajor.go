package packed

import (
	"bytes"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
)

// rowMajor is a matrix whose rows are stored one after another, with a grid of scales beside them:
// FP8, MXFP4, NVFP4 and the integers of compressed-tensors.
type rowMajor struct {
	coded
	scales *container.Tensor
	// Each of these may be nil. global scales a whole matrix; order is a column's group; shape restates the shape.
	global, zeros, order, shape *container.Tensor

	blockRows int  // rows that share a line of scales
	divide    bool // by global, which otherwise multiplies
	e5m3      bool // is what the scales' bytes are
}

func (m *rowMajor) Prefetch(row, count int) {
	for _, tensor := range [...]*container.Tensor{m.codes, m.scales, m.global, m.zeros} {
		if tensor != nil {
			prefetchRows(tensor, row, count, m.experts*m.rows)
		}
	}
}

// LineOf is the line of the grid that holds a row's scales, counted through all experts.
func (m *rowMajor) LineOf(row int) int {
	if m.scales.Bytes == int64(scaleBytes(m.scales)) {
		return 0 // one scale may serve a whole stack
	}
	return row/m.rows*pieces(m.rows, m.blockRows) + row%m.rows/m.blockRows
}

func (m *rowMajor) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	if err := m.checkRequest(row, count, integer); err != nil {
		return err
	}
	rowBytes, groups := m.rowBytes(), m.groups()
	firstLine := m.LineOf(row)
	lines := m.LineOf(row+count-1) - firstLine + 1
	// After the codes come the order, the zeros, and room to read the scales or the zeros as stored.
	scratch := stage.Bytes(count*rowBytes + 4*m.columns + 5*lines*groups + 32)
	packed, scales := carve(&scratch, count*rowBytes), stage.Values(lines*groups)
	order, zeros := carve(&scratch, 4*m.columns), carve(&scratch, lines*groups)

	if err := m.readScales(scales, row, firstLine, scratch); err != nil {
		return err
	}
	if err := m.readZeros(zeros, row, firstLine, scratch); err != nil {
		return err
	}
	order, err := m.readOrder(order)
	if err != nil {
		return err
	}
	if row == 0 {
		if err := m.checkShape(scratch); err != nil {
			return err
		}
	}
	if err := m.codes.ReadLines(packed, row, rowBytes); err != nil {
		return err
	}
	skipped := row % m.rows % m.blockRows // rows of the first line's block
	for index := range count {
		line := (skipped + index) / m.blockRows
		current := codedRow{packed: carve(&packed, rowBytes), scales: scales[line*groups:][:groups], order: order}
		if m.zeros != nil {
			current.zeros = zeros[line*groups:][:groups]
		}
		m.decode(stage, bandRow+index, &current, integer)
	}
	return nil
}

// readScales gives the scales from a line on, as they apply to the unpacked codes.
func (m *rowMajor) readScales(scales []float32, row, line int, scratch []byte) error {
	factor, err := m.readFactor(m.FactorOf(row), scales, scratch)
	if err != nil {
		return err
	}
	switch m.element {
	case e2m1:
		factor /= 2
	case signAndThreeBits:
		factor /= 4
	}
	data := scratch[:scaleBytes(m.scales)*len(scales)]
	if err := m.ReadScales(data, line); err != nil {
		return err
	}
	if m.e5m3 {
		decodeE5M3(scales, data, factor)
	} else {
		decodeScales(m.scales, scales, data, factor)
	}
	return nil
}

// readZeros gives a zero point for each scale. They are stored as bytes, or packed as the codes are
// but down the rows, so that a word holds one group's for several rows.
func (m *rowMajor) readZeros(zeros []byte, row, line int, scratch []byte) error {
	groups := m.groups()
	if m.zeros == nil {
		return nil
	}
	if m.zeros.Type == "I8" {
		if err := m.zeros.ReadLines(zeros, line, groups); err != nil {
			return err
		}
		for _, zero := range zeros {
			if int8(zero<<(8-m.bits))>>(8-m.bits) != int8(zero) {
				return m.zeros.Errorf("holds %d, which is no %d-bit zero point; quantise the model again",
					int8(zero), m.bits)
			}
		}
		return nil
	}
	perWord, words := 32/m.bits, scratch[:4*groups]
	firstLine := row / m.rows * pieces(m.rows, perWord)
	for index := range len(zeros) / groups {
		own := row%m.rows + index
		if index == 0 || own%perWord == 0 {
			if err := m.zeros.ReadLines(words, firstLine+own/perWord, len(words)); err != nil {
				return err
			}
		}
		for group := range groups {
			zeros[index*groups+group] = byte(field(words, group*perWord+own%perWord, m.bits) - 1<<(m.bits-1))
		}
	}
	return nil
}

// readOrder returns nil if groups are runs of neighbours.
func (m *rowMajor) readOrder(order []byte) ([]byte, error) {
	if m.order == nil {
		return nil, nil
	}
	if err := m.order.ReadLines(order, 0, 0); err != nil {
		return nil, err
	}
	if bytes.Count(order, []byte{0xff}) == len(order) {
		return nil, nil // compressed-tensors leaves -1 throughout an order that it never set
	}
	_, err := m.checkOrder(m.order, order)
	return order, err
}

// checkShape compares the shape that the checkpoint states, which padding to whole words can hide.
// It waits for the first row, so that opening costs no reads.
func (m *rowMajor) checkShape(scratch []byte) error {
	if m.shape == nil {
		return nil
	}
	data, last := scratch[:m.shape.Bytes], m.shape.Shape[0]-1
	if err := m.shape.ReadLines(data, 0, 0); err != nil {
		return err
	}
	rows, columns := m.shape.IntegerAt(data, last-1), m.shape.IntegerAt(data, last)
	if rows != int64(m.rows) || columns != int64(m.columns) {
		return m.shape.Errorf("gives the shape [%d %d], not [%d %d]; check that config.json belongs to these weights",
			rows, columns, m.rows, m.columns)
	}
	return nil
}
