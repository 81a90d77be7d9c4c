// Package rewrite saves a changed checkpoint. New keeps fewer experts, in the same container and weight formats: it
// copies stored bytes and decodes no weight. Retype gives a GGUF model's tensors other types.
//
// A Plan lists every output file as pieces, which are new bytes or ranges of the source. Making one reads only
// headers and small files, and finds every cause for refusal.
package rewrite

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/llm"
)

// Source is an open checkpoint.
type Source struct {
	Files fs.FS // its folder
	Set   *container.Set
	// Architecture is config.json's model_type, or GGUF's general.architecture.
	Architecture string
	// CountKeys may give the number of experts in config.json. The first is the one that transformers reads.
	CountKeys []string
	// Groups is the number of groups of experts that the settings name, whether or not they limit the router.
	Groups int
	Depth  int // layers, less any draft head
	Naming llm.Naming
}

// Pruning says which experts stay, and how they were chosen.
type Pruning struct {
	Method
	Layers []Layer // those with experts
}

// Layer says what stays of one layer with experts.
type Layer struct {
	Index   int
	Router  string  // the name of its router's tensor
	Experts int     // in the source
	Kept    []int32 // ascending
}

// Plan is a checkpoint that is yet to be written.
type Plan struct {
	// GGUF is the name of the first shard, or "" for a folder.
	GGUF     string
	Warnings []string
	files    []file // the last is the one without which nothing loads
}

type file struct {
	name   string
	pieces []piece
}

// piece is a range of a file, or of new bytes.
type piece struct {
	from          io.ReaderAt
	offset, bytes int64
}

func literal(data []byte) piece { return piece{bytes.NewReader(data), 0, int64(len(data))} }

func total(pieces []piece) (bytes int64) {
	for _, p := range pieces {
		bytes += p.bytes
	}
	return bytes
}

// tensor is what becomes of a stored tensor.
type tensor struct {
	origin *container.Tensor
	name   string
	shape  []int
	pieces []piece
}

// planner holds what making a Plan needs.
type planner struct {
	Source
	Plan
	layers        []Layer
	blocks        map[string]Layer // by what their tensors' names begin with; draft layers too
	before, after int              // the most experts in a layer
	even          bool             // every layer keeps as many
	tensors       map[*container.File][]tensor
	// The source's record, if it has one that fits it, and the result's, unless no expert is dropped.
	earlier, record *record
}

// New plans to keep some experts of each of a checkpoint's layers that have any. Every tensor stays in its shard.
func New(source Source, pruning Pruning) (*Plan, error) {
	p := newPlanner(source, pruning)
	if err := p.addWeights(); err != nil {
		return nil, err
	}
	if !p.gguf() {
		if err := p.addOtherFiles(); err != nil {
			return nil, err
		}
	}
	return &p.Plan, nil
}

// Preview plans only the weights' files.
func Preview(source Source, pruning Pruning) (preview llm.Preview) {
	p := newPlanner(source, pruning)
	if p.earlier != nil {
		preview.RefPruning = p.earlier.share(p.earlier.Source)
	}
	if p.addWeights() == nil {
		preview.Name, preview.Bytes = p.marked(source.Naming.Ref), p.Bytes()
	}
	return preview
}

func newPlanner(source Source, pruning Pruning) *planner {
	p := &planner{Source: source, layers: pruning.Layers, tensors: map[*container.File][]tensor{}}
	p.findRecords(pruning.Method)
	return p
}

func (p *planner) addWeights() error {
	if err := p.findBlocks(); err != nil {
		return err
	}
	byOffset := func(a, b *container.Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Name, b.Name))
	}
	for _, stored := range slices.SortedFunc(maps.Values(p.Set.Tensors), byOffset) {
		if err := p.addTensor(stored); err != nil {
			return err
		}
	}
	if p.gguf() {
		return p.addGGUF()
	}
	return p.addSafetensors()
}

func (s Source) gguf() bool { return s.Set.Metadata != nil }

// Bytes is the size of all files.
func (p *Plan) Bytes() (bytes int64) {
	for _, f := range p.files {
		bytes += total(f.pieces)
	}
	return bytes
}
