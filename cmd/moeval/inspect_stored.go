package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/results/page"
)

// This file words how a model is stored: what it says of its quantisation, and its tensors.

// mostOfMetadata is the characters that are shown of a value. --json has it whole.
const mostOfMetadata = 200

// fact is a row of a description. One without a label continues the last.
type fact struct{ label, text string }

func quantizationFacts(d engine.Description) (facts []fact) {
	q := d.Quantization
	add := func(label string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				facts, label = append(facts, fact{label, text}), ""
			}
		}
	}
	number := func(format string, value *int64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf(format, *value)
	}
	fileType := cmp.Or(q.FileType, number("unknown (%d)", q.FileTypeID))
	add("File type", page.Join(", ", fileType, number("quantisation version %d", q.Version)))
	add("Quantised by", q.QuantizedBy)
	if m := q.Imatrix; m != nil {
		counts := page.Join(", ", number("%d entries", m.Entries), number("%d chunks", m.Chunks))
		add("Imatrix", cmp.Or(m.File, "used, but not named"), page.If(m.Dataset != "", "made on "+m.Dataset), counts)
	} else if d.Container == "GGUF" {
		add("Imatrix", "none recorded")
	}
	settings := []string{q.Method}
	for _, key := range slices.Sorted(maps.Keys(q.Settings)) {
		settings = append(settings, key+": "+q.Settings[key])
	}
	add("Quantisation", settings...)
	return facts
}

// listTensors leaves out the ending .weight, which nearly every name has.
func listTensors(tensors []engine.FoldedTensors) string {
	if tensors == nil {
		return ""
	}
	// A longer name pushes only its own row's type aside.
	const mostName = 60
	rows := [][4]string{{"Tensor", "Type", "Shape", "Size"}}
	for _, own := range tensors {
		var extents []string
		for _, extent := range own.Shape {
			extents = append(extents, strconv.Itoa(extent))
		}
		rows = append(rows, [4]string{
			page.Escape(strings.TrimSuffix(own.Name, ".weight")), page.Escape(own.Type),
			cmp.Or(strings.Join(extents, "x"), "scalar"), machine.FormatBytes(own.Bytes),
		})
	}
	var widths [4]int
	for _, row := range rows {
		for column, text := range row {
			if width := columnsOf(text); width <= mostName {
				widths[column] = max(widths[column], width)
			}
		}
	}
	var list strings.Builder
	list.WriteString("\n")
	for _, row := range rows {
		fmt.Fprintf(&list, "  %s  %-*s  %-*s  %*s\n",
			padTo(row[0], widths[0]), widths[1], row[1], widths[2], row[2], widths[3], row[3])
	}
	return list.String()
}
