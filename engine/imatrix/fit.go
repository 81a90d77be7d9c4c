package imatrix

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/kernels/formats"
)

// Fitted is an imatrix that has been checked against a model, by the name of each tensor that both have. Nil is none.
type Fitted map[string]Importance

// Importance weights the columns of one tensor. The zero Importance weights none.
type Importance struct {
	means, counts     []float32
	slabRows, columns int // of one expert or head
}

// Row returns a value for each column of a row, which is counted through all the tensor's experts; or nil.
func (i Importance) Row(row int) []float32 {
	if i.means == nil {
		return nil
	}
	return i.Slab(row / i.slabRows)
}

// Slab is Row for all the rows of one expert or head.
func (i Importance) Slab(slab int) []float32 {
	if i.means == nil {
		return nil
	}
	return i.means[slab*i.columns:][:i.columns]
}

// Tokens is the number of tokens that a row multiplied, or that stands for those if all experts count alike.
func (i Importance) Tokens(row int) float64 {
	if len(i.counts) < 2 {
		return 1
	}
	return float64(i.counts[row/i.slabRows%len(i.counts)])
}

// Fit checks the imatrix against a GGUF model's tensors, and returns what the user should know.
func (m *Imatrix) Fit(tensors map[string]*container.Tensor) (fitted Fitted, warnings []string, err error) {
	fitted = Fitted{}
	var foreign []string
	unseen := 0
	for _, name := range m.names() {
		entry, tensor := m.Entries[name], tensors[name]
		if tensor == nil || len(tensor.Shape) < 2 {
			foreign = append(foreign, name)
			continue
		}
		outer := len(tensor.Shape) - 2
		own := Importance{entry.Means, entry.Counts, tensor.Shape[outer], tensor.Shape[outer+1]}
		size := own.columns
		for _, extent := range tensor.Shape[:outer] {
			size *= extent
		}
		if len(own.means) != size {
			return nil, nil, fmt.Errorf("it has %d values for %s, whose shape %v calls for %d",
				len(own.means), name, tensor.Shape, size)
		}
		unseen += entry.levelUnseen(own.columns)
		fitted[name] = own
	}
	if len(foreign) > len(fitted) {
		return nil, nil, fmt.Errorf("%d of its %d entries are for tensors that the ref lacks, such as %q",
			len(foreign), len(m.Entries), foreign[0])
	}
	if foreign != nil {
		warnings = append(warnings, fmt.Sprintf("%d of the imatrix's %d entries are for tensors that the ref lacks, "+
			"such as %q: it may be another model's", len(foreign), len(m.Entries), foreign[0]))
	}
	if unseen > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"the imatrix's text never reached %d of the experts' matrices, so all their columns count alike", unseen))
	}
	return fitted, warnings, nil
}

// levelUnseen counts the experts that saw no token. Some legacy files have zeros for those, which become ones.
func (e Entry) levelUnseen(columns int) (unseen int) {
	for means := range slices.Chunk(e.Means, columns) {
		level := means[0]
		differs := func(mean float32) bool { return mean != level }
		if level != 0 && level != 1 || slices.ContainsFunc(means, differs) {
			continue
		}
		unseen++
		for column := range means {
			means[column] = 1
		}
	}
	return unseen
}

// Weighs reports whether an imatrix bears on how weights are rounded to a format.
func Weighs(format *formats.Format) bool {
	return format.Group > 0 && !slices.Contains([]string{"Q8_0", "MXFP4", "Q2_0"}, format.Name)
}
