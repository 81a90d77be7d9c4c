package llm

import "github.com/moeval/moeval/metrics/moe"

// Naming is how a pruned checkpoint is named after its ref.
type Naming struct {
	Ref string // its name for the public, which holds no path
	// Marked adds a word to a name that has no ending. If it is nil, the word comes last.
	Marked func(stem, mark string) string
}

// Preview describes a pruned checkpoint that is not written.
type Preview struct {
	// Name suits its folder, and Bytes is the size of its weights' files. Both are zero if it cannot be written.
	Name  string
	Bytes int64
	// RefPruning is such as "24 of the 32 experts in each layer of X" if the ref records that it is itself pruned.
	RefPruning string
}

// Selections returns, after Rank, the ref's experts that a view keeps in each layer that has any. It is nil for a
// model that is no view, or drops none.
func (g *Group) Selections(model int) (selections []moe.Selection) {
	if !g.Models[model].View {
		return nil
	}
	drops := false
	for index, layer := range g.Models[model].Network.Layers {
		if layer.Router() == nil {
			continue
		}
		kept, experts := layer.Origins(), len(g.Models[0].Network.Layers[index].Origins())
		selections = append(selections, moe.Selection{Layer: index, Experts: experts, Kept: kept})
		drops = drops || len(kept) < experts
	}
	if !drops {
		return nil
	}
	return selections
}
