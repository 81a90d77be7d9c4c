package checkpoint

import (
	"encoding/binary"
	"math"

	"github.com/moeval/moeval/engine/device"
)

// This file hands rows to a device without decoding them. A table that can do so is a device.StoredSource, whose rows
// are counted through all slabs.

// factoredTable may have a factor for each slab.
type factoredTable interface {
	// FactorOf numbers the factor of a row.
	FactorOf(row int) int
	Factor(number int) (float32, error)
}

// gridTable has lines of scales beside its rows.
type gridTable interface {
	// LineOf is counted through all slabs.
	LineOf(row int) int
	ReadScales(target []byte, firstLine int) error
}

// eachRun cuts the items 0 to count-1 into runs that are stored as neighbours, and stops at the first error.
func eachRun(count int, place func(item int) int, take func(first, start, length int) error) error {
	for done := 0; done < count; {
		start, run := place(done), 1
		for done+run < count && place(done+run) == start+run {
			run++
		}
		if err := take(done, start, run); err != nil {
			return err
		}
		done += run
	}
	return nil
}

// Encoding implements device.StoredSource.
func (s *rowSource) Encoding() device.Encoding {
	stored, is := s.table.(device.StoredSource)
	if !is {
		return device.Encoding{}
	}
	if f, is := s.table.(factoredTable); is && f.FactorOf(s.stored(0)) != f.FactorOf(s.stored(s.rows-1)) {
		return device.Encoding{}
	}
	encoding := stored.Encoding()
	if encoding.LineRows > 1 && !s.sharesLines(encoding.LineRows) {
		encoding.LineRows = 1
	}
	return encoding
}

// sharesLines reports whether each run of so many rows still has one line of scales, in the source's order.
func (s *rowSource) sharesLines(lineRows int) bool {
	grid := s.table.(gridTable)
	for first := 0; first < s.rows; first += lineRows {
		line := grid.LineOf(s.stored(first))
		for row := first + 1; row < min(first+lineRows, s.rows); row++ {
			if grid.LineOf(s.stored(row)) != line {
				return false
			}
		}
	}
	return true
}

// ReadRows implements device.StoredSource.
func (s *rowSource) ReadRows(stage *device.Stage, target []byte, firstRow, rows int) error {
	stored := s.table.(device.StoredSource)
	size := stored.Encoding().RowBytes
	place := func(row int) int { return s.stored(firstRow + row) }
	return eachRun(rows, place, func(first, start, length int) error {
		return stored.ReadRows(stage, target[first*size:][:length*size], start, length)
	})
}

// ReadScales implements device.ScaledSource.
func (s *rowSource) ReadScales(target []byte, firstRow, step, lines int) error {
	grid, size := s.table.(gridTable), len(target)/lines
	place := func(line int) int { return grid.LineOf(s.stored(firstRow + line*step)) }
	return eachRun(lines, place, func(first, start, length int) error {
		return grid.ReadScales(target[first*size:][:length*size], start)
	})
}

// Factor implements device.ScaledSource.
func (s *rowSource) Factor() (float32, error) {
	if f, is := s.table.(factoredTable); is {
		return f.Factor(f.FactorOf(s.stored(0)))
	}
	return 1, nil
}

func (p *plain) Encoding() device.Encoding { return device.BlockEncoding(p.tensor.Format, p.columns) }

func (p *plain) ReadRows(_ *device.Stage, target []byte, firstRow, _ int) error {
	return p.tensor.ReadLines(target, firstRow, p.rowBytes())
}

func (p *plain) FactorOf(row int) int {
	if p.factors == nil {
		return 0
	}
	return row / p.slabRows
}

func (p *plain) Factor(number int) (float32, error) {
	if p.factors == nil {
		return 1, nil
	}
	var word [4]byte
	err := p.factors.ReadLines(word[:], number, len(word))
	return math.Float32frombits(binary.LittleEndian.Uint32(word[:])), err
}

// Encoding is zero for blocks, which run across the rows.
func (t transposed) Encoding() device.Encoding {
	if inBlocks(t.tensor.Format) {
		return device.Encoding{}
	}
	return device.BlockEncoding(t.tensor.Format, t.storedRows)
}

func (t transposed) ReadRows(stage *device.Stage, target []byte, firstRow, rows int) error {
	for index := range rows {
		gathered, _, err := t.gather(stage, firstRow+index)
		if err != nil {
			return err
		}
		copy(target[index*len(gathered):], gathered)
	}
	return nil
}
