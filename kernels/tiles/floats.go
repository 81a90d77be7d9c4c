package tiles

import (
	"slices"
	"unsafe"
)

// These methods are for panels of float32.

// SetRow stores one row: values has an entry for each column.
func (p *Panel) SetRow(row int, values []float32) {
	strip := p.strip(row)[row%StripRows:]
	for column, word := range asWords(values[:p.columns]) {
		strip[column*StripRows] = word
	}
}

// Row is the reverse of SetRow.
func (p *Panel) Row(row int, values []float32) {
	strip, words := p.strip(row)[row%StripRows:], asWords(values[:p.columns])
	for column := range words {
		words[column] = strip[column*StripRows]
	}
}

// SetColumn stores one column: values has an entry for each row.
func (p *Panel) SetColumn(column int, values []float32) {
	words := asWords(values[:p.rows])
	for first := 0; first < p.rows; first += StripRows {
		line := p.strip(first)[column*StripRows:][:StripRows]
		clear(line[copy(line, words[first:]):])
	}
}

// Column is the reverse of SetColumn.
func (p *Panel) Column(column int, values []float32) {
	words := asWords(values[:p.rows])
	for first := 0; first < p.rows; first += StripRows {
		copy(words[first:], p.strip(first)[column*StripRows:][:StripRows])
	}
}

// SetColumns stores several columns from values, [count, stride]. The stride covers the rows in whole strips.
func (p *Panel) SetColumns(firstColumn, count int, values []float32, stride int) {
	for first := 0; first < p.rows; first += StripRows {
		target := lines[float32](unsafe.Pointer(&p.strip(first)[firstColumn*StripRows:][:count*StripRows][0]), 0, count)
		for column := range target {
			line := [StripRows]float32(values[column*stride+first:]) // by way of a local, the copy needs no call
			target[column] = line
		}
	}
}

// PackFloats stores values, [StripRows, columns], as the strip that starts at firstRow.
func (p *Panel) PackFloats(firstRow int, values []float32) {
	transposeRows(p.strip(firstRow), asWords(values), p.columns, p.columns, 0)
}

// Strip returns the strip that starts at firstRow, [columns, StripRows], to be filled in place.
func (p *Panel) Strip(firstRow int) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(&p.strip(firstRow)[0])), p.columns*StripRows)
}

// Copy returns a panel with memory of its own.
func (p *Panel) Copy() *Panel {
	other := *p
	other.words = slices.Clone(p.words)
	return &other
}
