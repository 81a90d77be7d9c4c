package mismatch

import (
	"fmt"
	"hash/crc32"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
)

// names says what users call each setting, by its block's type and field. The keys of config.json are in
// brackets. A test holds that every other field of a block is a weight, a block or a shape.
var names = map[string]string{
	"Network.EmbeddingScale": "embedding scale (embedding_multiplier)",
	"Network.LogitScale":     "logit scale (logits_scaling)",
	"Network.LogitCap":       "bound on the logits (final_logit_softcapping)",
	"Mixing.Epsilon":         "residual streams' epsilon (hc_eps)",
	"Mixing.Rounds":          "residual streams' balancing (hc_sinkhorn_iters)",
	"Sum.Scale":              "residual scale (residual_multiplier)",
	"Norm.Epsilon":           "norm epsilon (rms_norm_eps)",

	"Causal.Scale":                "attention scale",
	"Causal.Window":               "attention window (sliding_window)",
	"Causal.Chunk":                "attention chunk (attention_chunk_size)",
	"Attention.ValueScale":        "values' scale (attention_value_scale)",
	"Attention.Temperature":       "queries' scale by position",
	"LatentAttention.Temperature": "queries' scale by position",
	"CompressedAttention.Rope":    "rotary",
	"Pooler.Rope":                 "pooled keys' rotary",
	"Indexer.Local":               "latest blocks that the indexer keeps (index_local_blocks)",
	"Mamba2.LeastStep":            "least time step (time_step_limit)",
	"Mamba2.MostStep":             "greatest time step (time_step_limit)",
	"Attention.Clip":              "bound on queries, keys and values (clip_qkv)",
	"Attention.Rope":              "rotary",
	"LatentAttention.Rope":        "rotary",
	"Indexer.Rope":                "indexer's rotary",
	"Indexer.Pool":                "tokens that the indexer pools",
	"Indexer.Budget":              "tokens that the indexer chooses (index_topk)",
	"DeltaNet.LowerBound":         "bound on the decay (gate_lower_bound)",
	"DeltaNet.Activation":         "output gate",
	"Convolution.Dilation":        "convolution's dilation",
	"NGramTable.Multipliers":      "n-grams' hash",
	"NGramTable.Separator":        "n-grams' separator (eos_token_id)",

	"Dense.Activation":   "activation function",
	"Mixture.Activation": "activation function",
	"Router.TopK":        "experts for each token (num_experts_per_tok)",
	"Router.Scoring":     "routing's scores (scoring_func)",
	"Router.Table":       "routing by token id (tid2eid)",
	"Router.Renormalise": "renormalised routing weights (norm_topk_prob)",
	"Router.Scale":       "routing scale (routed_scaling_factor)",
	"Router.Groups":      "expert groups (n_group)",
	"Router.KeptGroups":  "expert groups for each token (topk_group)",
}

// alike allows for settings that GGUF stores as float32, and for what is computed from those.
func alike(a, b float64) bool {
	const tolerance = 2e-6
	return a == b || math.Abs(a-b) <= tolerance*max(math.Abs(a), math.Abs(b))
}

// differences compares the two models' values of one setting.
func (c *comparer) differences(name string, ref, coder reflect.Value) []Difference {
	switch own := ref.Interface().(type) {
	case *device.Rope:
		return c.ropeDifferences(name, own, coder.Interface().(*device.Rope))
	case device.Activation:
		return activationDifferences(name, own, coder.Interface().(device.Activation))
	case device.Temperature:
		theirs := coder.Interface().(device.Temperature)
		if alike(own.Strength, theirs.Strength) && own.Period == theirs.Period && own.Offset == theirs.Offset {
			return nil
		}
	case []int32:
		if theirs := coder.Interface().([]int32); !slices.Equal(own, theirs) {
			return []Difference{{Name: name, Ref: describeTable(own), Coder: describeTable(theirs)}}
		}
	}
	if ref.CanFloat() && alike(ref.Float(), coder.Float()) || reflect.DeepEqual(ref.Interface(), coder.Interface()) {
		return nil
	}
	return []Difference{{Name: name, Ref: describe(ref), Coder: describe(coder)}}
}

func describe(value reflect.Value) string {
	if named, is := value.Interface().(fmt.Stringer); is {
		return named.String()
	}
	switch {
	case value.Kind() != reflect.Bool && value.IsZero():
		return "none"
	case value.CanFloat():
		return number(value.Float())
	}
	return fmt.Sprint(value.Interface())
}

// describeTable tells long lists apart.
func describeTable(table []int32) string {
	if table == nil {
		return "none"
	}
	return fmt.Sprintf("a table with the checksum %08x", crc32.ChecksumIEEE(fmt.Append(nil, table)))
}

func number(value float64) string { return fmt.Sprintf("%.6g", value) }

func (c *comparer) ropeDifferences(name string, ref, coder *device.Rope) (found []Difference) {
	switch {
	case ref == nil && coder == nil:
		return nil
	case ref == nil:
		return []Difference{{Name: name + " embedding", Ref: "none", Coder: "present"}}
	case coder == nil:
		return []Difference{{Name: name + " embedding", Ref: "present", Coder: "none"}}
	}
	// GGUF stops a pair from turning by a divisor of 1e30.
	turnAlike := func(a, b float64) bool { return alike(a, b) || max(a, b) < 1e-25 }
	if !slices.EqualFunc(c.frequencies(ref), c.frequencies(coder), turnAlike) {
		found = append(found, Difference{
			Name: name + " frequencies", Ref: ownSettings(ref, coder), Coder: ownSettings(coder, ref),
		})
	}
	if ref.Neighbours != coder.Neighbours {
		found = append(found, Difference{
			Name: name + " of neighbours", Ref: fmt.Sprint(ref.Neighbours), Coder: fmt.Sprint(coder.Neighbours),
		})
	}
	if ref.ShortContext != coder.ShortContext {
		found = append(found, Difference{
			Name: name + " switch to long factors (original_max_position_embeddings)",
			Ref:  describe(reflect.ValueOf(ref.ShortContext)), Coder: describe(reflect.ValueOf(coder.ShortContext)),
		})
	}
	found = append(found, c.ropeDifferences("long "+name, ref.Long, coder.Long)...)
	if !alike(ref.Magnitude, coder.Magnitude) {
		name += " magnitude (YaRN's attention_factor)"
		found = append(found, Difference{Name: name, Ref: number(ref.Magnitude), Coder: number(coder.Magnitude)})
	}
	return found
}

// frequencies are those that the model turns by, whether its scaling is a setting or a tensor.
func (c *comparer) frequencies(rope *device.Rope) []float64 {
	if known, has := c.turning[rope]; has {
		return known
	}
	frequencies := slices.Clone(rope.Frequencies)
	if rope.Divisors != nil {
		divisors := c.dev.Download(rope.Divisors.Decode(c.dev))
		for pair := range frequencies {
			frequencies[pair] /= float64(divisors[pair])
		}
	}
	c.turning[rope] = frequencies
	return frequencies
}

// ownSettings lists those from which a rope's frequencies come, and the other's do not.
func ownSettings(rope, other *device.Rope) string {
	own := slices.DeleteFunc(slices.Clone(rope.Settings), func(setting string) bool {
		return slices.Contains(other.Settings, setting)
	})
	if rope.Divisors != nil {
		own = append(own, "scaled by its tensor "+rope.Divisors.Name)
	}
	if len(own) == 0 {
		return "the defaults"
	}
	return strings.Join(own, ", ")
}

// activationDifferences compares two functions by their values, from the linear range to far past any bound.
func activationDifferences(name string, ref, coder device.Activation) []Difference {
	for _, input := range []float32{1, -1, 4, 16, 64, 1024} {
		at := func(activation device.Activation) float64 {
			gates := []float32{input}
			cpu.Activate(activation, gates, []float32{input})
			return float64(gates[0])
		}
		if own, theirs := at(ref), at(coder); !alike(own, theirs) {
			where := fmt.Sprintf(" at %g", input)
			return []Difference{{Name: name, Ref: number(own) + where, Coder: number(theirs) + where}}
		}
	}
	return nil
}
