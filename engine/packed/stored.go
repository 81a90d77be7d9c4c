package packed

import (
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
)

// This file hands FP8, MXFP4 and NVFP4 to a device as they are stored. Rows and lines are counted through all experts.

var floatCodes = map[element]device.Number{e2m1: device.E2M1, e4m3: device.E4M3, e5m2: device.E5M2}

// scaleNumber reads a tensor's type as decodeScales does. It is 0 for a type that devices do not know.
func scaleNumber(scales *container.Tensor) device.Number {
	if isExponent(scales) {
		return device.E8M0
	}
	switch scales.Format {
	case nil:
		return device.E4M3
	case formats.F16:
		return device.Float16
	case formats.BF16:
		return device.BFloat16
	case formats.F32:
		return device.Float32
	}
	return 0
}

// Encoding implements device.StoredSource.
func (m *rowMajor) Encoding() device.Encoding {
	codes, scales := floatCodes[m.element], scaleNumber(m.scales)
	if codes == 0 || scales == 0 || m.e5m3 {
		return device.Encoding{}
	}
	return device.Encoding{
		RowBytes: m.rowBytes(), Codes: codes, Scales: scales,
		GroupColumns: m.group, LineRows: m.blockRows, LineBytes: m.lineBytes(),
	}
}

func (m *rowMajor) rowBytes() int { return int(m.codes.Bytes / int64(m.experts*m.rows)) }

func (m *rowMajor) lineBytes() int { return scaleBytes(m.scales) * m.groups() }

// ReadRows implements device.StoredSource.
func (m *rowMajor) ReadRows(_ *device.Stage, target []byte, firstRow, _ int) error {
	return m.codes.ReadLines(target, firstRow, m.rowBytes())
}

// ReadScales fills target with lines of the grid.
func (m *rowMajor) ReadScales(target []byte, firstLine int) error {
	return m.scales.ReadLines(target, firstLine, m.lineBytes())
}

// FactorOf numbers the global scale of a row.
func (m *rowMajor) FactorOf(row int) int {
	if m.global == nil {
		return 0
	}
	return row / m.rows % (int(m.global.Bytes) / scaleBytes(m.global))
}

// Factor returns what a global scale multiplies the grid by.
func (m *rowMajor) Factor(number int) (float32, error) {
	return m.readFactor(number, make([]float32, 1), make([]byte, 4))
}

// readFactor is Factor with scratch for one value.
func (m *rowMajor) readFactor(number int, value []float32, scratch []byte) (float32, error) {
	if m.global == nil {
		return 1, nil
	}
	if err := decodeFrom(m.global, value[:1], number, scratch); err != nil {
		return 0, err
	}
	if m.divide {
		return 1 / value[0], nil
	}
	return value[0], nil
}
