// Package architecture assembles networks from shared blocks: one short file for each family.
package architecture

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

// settings are values for keys that a checkpoint leaves out.
type settings = map[string]any

// family is one row of the table.
type family struct {
	build func(*builder)
	// defaults are those of transformers; ggufDefaults are what llama.cpp assumes without a key.
	defaults, ggufDefaults settings
	gguf                   string // the values of general.architecture that lead to this row
	conversion             checkpoint.Conversion
	// countKey is where transformers reads the number of experts, if not at num_experts.
	countKey string
	// keys gives the usual key for each of the family's own, and spellings its own beginning of a tensor's name for
	// each usual one.
	keys, spellings map[string]string
	// fromGGUF and fromFolder, if set, restate the settings that are not merely named differently.
	fromGGUF, fromFolder func(*checkpoint.Checkpoint)
}

// Model is an assembled network and what its checkpoint says about it.
type Model struct {
	Network *blocks.Network
	Context int // the longest sequence that it was made for; 0 if it does not say
	Skipped []checkpoint.Skipped
	// CountKeys may give the number of experts in config.json. The first is the one that transformers reads.
	CountKeys []string
}

// Build assembles a checkpoint's network, and checks that nothing of the checkpoint is left over.
func Build(c *checkpoint.Checkpoint) (Model, error) {
	var model Model
	if chosen, ok := choose(c); ok {
		b := newBuilder(c)
		if !c.Failed() {
			chosen.build(b)
		}
		model = Model{Network: b.network, Context: c.Integer(0, "max_position_embeddings")}
		model.CountKeys = slices.Clone(countKeys)
		usual := max(slices.Index(countKeys, chosen.countKey), 0)
		model.CountKeys[0], model.CountKeys[usual] = countKeys[usual], countKeys[0]
	}
	var err error
	model.Skipped, err = c.Finish()
	return model, err
}

// known returns the families by the names that a container has for them.
func known(gguf bool) map[string]family {
	named := map[string]family{}
	if !gguf {
		maps.Copy(named, families)
		for alias, name := range aliases {
			named[alias] = families[name]
		}
		return named
	}
	for _, row := range slices.AppendSeq(slices.Clone(ollamaFamilies), maps.Values(families)) {
		row.defaults = row.ggufDefaults
		for name := range strings.FieldsSeq(row.gguf) {
			named[name] = row
		}
	}
	return named
}

// choose finds a checkpoint's family, and restates its settings as that family's function reads them.
func choose(c *checkpoint.Checkpoint) (family, bool) {
	named := known(c.GGUF())
	row, ok := named[c.Architecture]
	if !ok {
		c.Failf("the architecture %q is not supported; the nearest known names are %s", c.Architecture,
			strings.Join(nearest(c.Architecture, slices.Sorted(maps.Keys(named))), ", "))
		return row, false
	}
	for _, own := range slices.Sorted(maps.Keys(row.keys)) {
		c.Rename(own, row.keys[own])
	}
	c.SetDefaults(row.defaults)
	c.Respellings = row.spellings
	undoConverter(c)
	restate := row.fromFolder
	if c.GGUF() {
		c.Conversion, restate = row.conversion, row.fromGGUF
	}
	if restate != nil {
		restate(c)
	}
	return row, true
}

// nearest returns the three names that are most like one: by how much of its start they share, and then by how many
// of its pairs of letters they have.
func nearest(name string, names []string) []string {
	name = strings.ToLower(name)
	likeness := func(other string) (score int) {
		for index := 0; index < min(len(name), len(other)) && name[index] == other[index]; index++ {
			score += 2
		}
		for index := 0; index+2 <= len(name); index++ {
			if strings.Contains(other, name[index:index+2]) {
				score++
			}
		}
		return score
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Or(likeness(b)-likeness(a), len(a)-len(b)) })
	return names[:3]
}
