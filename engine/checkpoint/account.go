package checkpoint

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/packed"
)

// Skipped counts the tensors that one rule left unused.
type Skipped struct {
	Rule    string
	Tensors int
	Bytes   int64
}

const (
	draftRule      = "draft head"
	activationRule = "activation scales"
)

// wrappers matches the modules that a multimodal model puts around its parts. Some releases of transformers
// save the vision tower inside the language model, and the language model inside itself.
const wrappers = `^(model\.|language_model\.|backbone\.)*`

// skipRules name what a checkpoint may hold beside the text model.
var skipRules = []struct {
	rule    string
	pattern *regexp.Regexp
}{
	{"vision", regexp.MustCompile(wrappers + `(visual|embed_vision|vision_(tower|model|encoder|projector|` +
		`projection|adapter|embedder)|multi_modal_projector|mm_projector|vit_large_projector|patch_merge_mlp)\.|` +
		wrappers + `image_newline$|^(v|mm)\.`)},
	{"audio", regexp.MustCompile(wrappers + `(embed_audio|audio_(tower|model|encoder|projector))\.|^a\.`)},
	{draftRule, regexp.MustCompile(wrappers + `mtp\.`)},
	{draftRule, regexp.MustCompile(`^output_extra\.weight$`)}, // ik_llama.cpp's cheaper output head, for drafting
	{"cached rotary frequencies", regexp.MustCompile(`\.rotary_emb\.inv_freq$`)},
	{activationRule, regexp.MustCompile(`\.(input_scale|input_global_scale|input_zero_point)$`)},
}

// draftLayers finds the layers that predict further tokens, by the projection that only they have.
func (c *Checkpoint) draftLayers() map[int]bool {
	drafts := map[int]bool{}
	for name := range c.tensors {
		layer, rest := c.layerOf(name)
		if layer >= 0 && (strings.HasPrefix(rest, "nextn.") || strings.HasPrefix(rest, "eh_proj.")) {
			drafts[layer] = true
		}
	}
	return drafts
}

// Depth returns the number of layers, less any draft head. GGUF counts a draft head among its
// blocks, and files declare one that they lack or hold one that they do not declare, so the tensors decide.
func (c *Checkpoint) Depth() int {
	declared, drafts := c.Size("num_hidden_layers"), c.Integer(0, "num_nextn_predict_layers", "mtp_num_hidden_layers")
	c.depth = min(declared, len(c.tensors)+1) // more than that must fail, and this fails sooner
	if !c.gguf {
		return c.depth
	}
	present, marked := map[int]bool{}, c.draftLayers()
	for name := range c.tensors {
		layer, _ := c.layerOf(name)
		present[layer] = true
	}
	for c.depth > 1 && (marked[c.depth-1] || !present[c.depth-1] && c.depth > declared-drafts) {
		c.depth--
	}
	if drafts > 0 && c.depth == declared && !marked[c.depth] && present[c.depth-1] {
		c.Notef("%s is %d, but layer %d has no draft head's tensors, so it is run as the last ordinary layer",
			c.Name("num_nextn_predict_layers"), drafts, c.depth-1)
	}
	return c.depth
}

// Finish checks that every tensor and setting was used, or can be left out by a rule.
func (c *Checkpoint) Finish() ([]Skipped, error) {
	c.checkUnread()
	drafts, counts := c.draftLayers(), map[string]Skipped{}
	var leftovers []string
	var biases []*container.Tensor
	for name, tensor := range c.tensors {
		if c.used[tensor] {
			continue
		}
		rule := ""
		if layer, _ := c.layerOf(name); layer >= c.depth && drafts[layer] {
			rule = draftRule
		}
		for _, candidate := range skipRules {
			if rule == "" && candidate.pattern.MatchString(name) {
				rule = candidate.rule
			}
		}
		if slices.ContainsFunc(c.spare, func(stem string) bool { return strings.HasPrefix(name+".", stem+".") }) {
			rule = "unused copies in layers that share"
		}
		if packed.IsCacheScale(name) {
			rule = "cache scales"
		}
		if rule == "" && c.isSpareBias(tensor) {
			rule, biases = zeroBiasRule, append(biases, tensor)
		}
		if rule == "" {
			leftovers = append(leftovers, name)
			continue
		}
		counts[rule] = Skipped{rule, counts[rule].Tensors + 1, counts[rule].Bytes + tensor.Bytes}
	}
	if len(leftovers) > 0 {
		others := ""
		if len(leftovers) > 1 {
			others = fmt.Sprintf(" (and %d more)", len(leftovers)-1)
		}
		c.Failf("tensor %s%s is left over: a %s model with these settings has no use for it\nleaving it out could "+
			"give wrong numbers; check that the settings belong to these weights", slices.Min(leftovers), others,
			c.Architecture)
	}
	c.requireZeros(biases)
	if c.gguf && counts[activationRule].Tensors > 0 {
		c.Notef("the file has scales for quantised activations, which are not applied: only its weights are measured")
	}
	byRule := func(a, b Skipped) int { return strings.Compare(a.Rule, b.Rule) }
	return slices.SortedFunc(maps.Values(counts), byRule), c.err
}

// Used returns the tensors that the network has taken, in any order.
func (c *Checkpoint) Used() []*container.Tensor {
	// A tensor that was asked for and is absent is among the keys as nil.
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.used)),
		func(tensor *container.Tensor) bool { return tensor == nil })
}
