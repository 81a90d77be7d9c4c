package rewrite

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// role is what a tensor has to do with routed experts.
type role int

const (
	unrelated role = iota
	single         // belongs to one expert
	stack          // has a slab for each expert, or goes with a tensor that has
	router         // has a row or a value for each expert, or goes with a tensor that has
)

// blockNames are the modules that hold a router and its experts. Gemma 4 has none, and puts them in the layer itself.
const blockNames = `(?:mlp|block_sparse_moe|feed_forward|mixer|moe|ffn)`

// The patterns' groups are: the block; what stands before a single expert's number, and that number; a stack; a router.
// Step names its stacks as others do a dense network's matrices, which never share a block with a router.
var (
	folderPattern = regexp.MustCompile(`^(.*\b(?:` + blockNames + `|layers\.\d+)\.)(?:(experts\.)(\d+)\.|` +
		`(experts\.|switch_mlp\.|input_linear|output_linear|(?:gate|up|down)_proj)|` +
		`(gate|router|e_score_correction_bias|expert_bias|expert_tiers)(?:\.|_bias$|_scale|_blocks$|$))`)
	ggufPattern = regexp.MustCompile(`^(blk\.\d+\.)(?:(ffn_(?:gate|up|down)\.)(\d+)(?:\.|$)|` +
		`(ffn_(?:gate|up|down|gate_up)_exps)|(ffn_gate_inp|exp_probs_b)(?:\.|_bias$|$))`)
	// inputScale matches Gemma 4's factors for the router's input, which have nothing to do with single experts.
	inputScale = regexp.MustCompile(`\.\d+\.(?:router|ffn_gate_inp)\.scale$`)
	digits     = regexp.MustCompile(`\d+`)
)

// classify takes a tensor's name apart. For a single expert's, name[from:to] is the number.
func (s Source) classify(name string) (block string, kind role, from, to int) {
	pattern := folderPattern
	if s.gguf() {
		pattern = ggufPattern
	}
	switch at := pattern.FindStringSubmatchIndex(name); {
	case at == nil, inputScale.MatchString(name):
		return "", unrelated, 0, 0
	case at[6] >= 0:
		return name[:at[3]], single, at[6], at[7]
	case at[8] >= 0:
		return name[:at[3]], stack, 0, 0
	default:
		return name[:at[3]], router, 0, 0
	}
}

func (p *planner) findBlocks() error {
	p.blocks, p.even = map[string]Layer{}, true
	for _, layer := range p.layers {
		block, kind, _, _ := p.classify(layer.Router)
		kept := len(layer.Kept)
		if kind != router {
			return fmt.Errorf("the layout of the router %s cannot be written", layer.Router)
		}
		// Where every group is used the engine needs none, but other programs still form them.
		if p.Groups > 1 && (kept%p.Groups != 0 || kept < 2*p.Groups) {
			return fmt.Errorf("the settings put the experts in %d equal groups, "+
				"so other programs need a multiple of %d, and at least %d", p.Groups, p.Groups, 2*p.Groups)
		}
		p.even = p.even && kept == len(p.layers[0].Kept)
		p.blocks[block], p.before, p.after = layer, max(p.before, layer.Experts), max(p.after, kept)
	}
	p.findDrafts()
	return nil
}

func (p *planner) uneven(reason string) error {
	fewest := slices.MinFunc(p.layers, func(a, b Layer) int { return len(a.Kept) - len(b.Kept) })
	return fmt.Errorf("its layers keep from %d to %d experts, but %s: keep %d or fewer in each",
		len(fewest.Kept), p.after, reason, len(fewest.Kept))
}

// findDrafts adds the draft layers. They share the model's count of experts, so they must shrink with it, but
// nothing ranks theirs: they keep the first of each group. A tower's experts have settings of their own, and stay.
func (p *planner) findDrafts() {
	ordinary, _, _, _ := p.classify(p.layers[0].Router)
	ordinary = digits.ReplaceAllString(ordinary, "")
	groups, drafts := max(p.Groups, 1), 0
	for name, stored := range p.Set.Tensors {
		block, kind, _, _ := p.classify(name)
		if _, known := p.blocks[block]; known || kind != router || !isMatrix(name) || len(stored.Shape) != 2 ||
			!strings.Contains(block, "mtp.") && digits.ReplaceAllString(block, "") != ordinary {
			continue
		}
		draft := Layer{Index: -1, Router: name, Experts: stored.Shape[0]}
		if strings.HasSuffix(name, ".qweight") {
			draft.Experts = stored.Shape[1]
		}
		if draft.Experts != p.before || p.after == p.before {
			continue
		}
		for index := range p.after {
			draft.Kept = append(draft.Kept, int32(index/(p.after/groups)*(p.before/groups)+index%(p.after/groups)))
		}
		p.blocks[block] = draft
		drafts++
	}
	if drafts > 0 {
		p.Warnings = append(p.Warnings,
			fmt.Sprintf("the draft head (MTP) is not calibrated, so it keeps its first %d experts; "+
				"this changes no output of the model, but speculative decoding with it may gain less", p.after))
	}
}

// isMatrix reports whether one of a router's tensors holds its weights or their codes.
func isMatrix(name string) bool {
	return slices.Contains([]string{"weight", "weight_packed", "qweight", "gate", "router", "layer", "ffn_gate_inp"},
		ending(name))
}

func ending(name string) string { return name[strings.LastIndex(name, ".")+1:] }
