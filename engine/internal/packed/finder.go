package packed

import (
	"fmt"

	"github.com/moeval/moeval/engine/internal/container"
)

// Finder recognises the quantised matrices of one checkpoint.
type Finder struct{ tensors map[string]*container.Tensor }

// NewFinder takes config.json's quantization_config, which may be nil.
func NewFinder(tensors map[string]*container.Tensor, _ map[string]any) (*Finder, error) {
	return &Finder{tensors}, nil
}

// Warnings says what the config asks for that is not reproduced.
func (f *Finder) Warnings() []string { return nil }

// Has reports whether the matrix with this name, less ".weight", is quantised.
func (f *Finder) Has(stem string) bool { return f.tensors[stem+".weight_packed"] != nil }

// Open checks a matrix against its logical shape: [rows, columns] or [experts, rows, columns].
func (f *Finder) Open(stem string, _ []int) (Weights, error) {
	return nil, fmt.Errorf("%s is in a format that has no decoder", stem)
}

// Tiers returns a layer's expert_tiers and that tensor's name, or nil if it has none.
func (f *Finder) Tiers(_ string, _ int) (tiers []uint8, name string, err error) { return nil, "", nil }
