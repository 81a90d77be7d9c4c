package checkpoint

import "github.com/moeval/moeval/engine/device"

var (
	queryKeyValue = Named("self_attn.qkv_proj", "attn_qkv")

	latentKeyValue = Named("self_attn.kv_b_proj", "attn_kv_b")
	latentKey      = Named("self_attn.embed_q", "attn_k_b")
	latentValue    = Named("self_attn.unembed_out", "attn_v_b")

	deltaInputs       = Named("linear_attn.in_proj_qkv", "attn_qkv")
	deltaGate         = Named("linear_attn.in_proj_z", "attn_gate")
	deltaInputsGate   = Named("linear_attn.in_proj_qkvz", "ssm_in")
	deltaBeta         = Named("linear_attn.in_proj_b", "ssm_beta")
	deltaDecay        = Named("linear_attn.in_proj_a", "ssm_alpha")
	deltaBetaAndDecay = Named("linear_attn.in_proj_ba", "ssm_ba")
	// Later converters put the rows of two matrices one after the other.
	deltaInputsThenGate = Named("", "attn_qkv_gate")
	deltaBetaThenDecay  = Named("", "ssm_beta_alpha")

	indexerQueryKey = Named("self_attn.indexer.index_qk_proj", "")
	indexerQuery    = Named("self_attn.indexer.wq_b self_attn.indexer.q_proj self_attn.index_q_proj",
		"indexer.q_proj indexer.attn_q_b")
	indexerKey = Named("self_attn.indexer.wk self_attn.indexer.k_proj self_attn.index_k_proj",
		"indexer.k_proj indexer.attn_k")
)

// AttentionShape describes the maps of an attention layer's input.
type AttentionShape struct {
	Heads, KeyValueHeads, KeySize, ValueSize, Hidden int
	Biased                                           bool
	// Gated says that each head's query is followed by its output gate.
	Gated bool
	// A layer may lack its values' map, or the keys' too.
	NoValues, NoKeys bool
}

// AttentionProjections are those maps. In a query or a key, rotated pairs are half a head apart.
type AttentionProjections struct{ Query, Gate, Key, Value device.Linear }

// AttentionProjections returns the maps, which are three matrices, or one with all their rows in turn.
func (s *Scope) AttentionProjections(a AttentionShape) (p AttentionProjections) {
	queries, keys, values := a.Heads*a.KeySize, a.KeyValueHeads*a.KeySize, a.KeyValueHeads*a.ValueSize
	if a.NoKeys {
		keys = 0
	}
	if a.NoKeys || a.NoValues {
		values = 0
	}
	queryRows := queries
	if a.Gated {
		queryRows *= 2
	}
	// find returns a way to take parts of one of the three, which starts at first if they are joined.
	find := func(name Name, first, rows int) func(int, Order) device.Linear {
		if !s.Has(queryKeyValue) {
			return s.Projection(name, rows, a.Hidden, a.Biased).Part
		}
		all := s.Projection(queryKeyValue, queryRows+keys+values, a.Hidden, a.Biased)
		return func(partRows int, order Order) device.Linear { return all.slab(first, rows, partRows, order) }
	}
	var rotated Order
	if s.c.PairsRotated {
		rotated = Unpaired(a.KeySize, a.KeySize)
	}
	if keys > 0 {
		p.Key = find(Key, queryRows, keys)(keys, rotated)
	}
	if values > 0 {
		p.Value = find(Value, queryRows+keys, values)(values, nil)
	}
	query := find(Query, 0, queryRows)
	if a.Gated {
		p.Query = query(queries, Interleaved(0, a.KeySize, 2*a.KeySize))
		p.Gate = query(queries, Interleaved(a.KeySize, a.KeySize, 2*a.KeySize))
	} else {
		p.Query = query(queries, rotated)
	}
	return p
}

// LatentExpansion returns latent attention's maps from the latent to each head's key and value. They
// are stored together, head by head, or in GGUF and MLX apart, with each head's keys transposed.
func (s *Scope) LatentExpansion(heads, keySize, valueSize, rank int) (key, value device.Linear) {
	if s.Has(latentKey) {
		if s.Has(latentKeyValue) { // some converters keep the original too
			_, tensor := s.find(latentKeyValue)
			s.c.used[tensor] = true
		}
		return s.transposed(device.Projection, latentKey, heads, keySize, rank).All(),
			s.Stored(device.Projection, latentValue, heads, valueSize, rank).All()
	}
	both, period := s.Stored(device.Projection, latentKeyValue, heads*(keySize+valueSize), rank), keySize+valueSize
	return both.ConvertedTo(latentKey).Part(heads*keySize, Interleaved(0, keySize, period)),
		both.ConvertedTo(latentValue).Part(heads*valueSize, Interleaved(keySize, valueSize, period))
}

// DeltaShape describes a Gated DeltaNet layer.
type DeltaShape struct{ KeyHeads, ValueHeads, KeySize, ValueSize, Hidden int }

// DeltaProjections are a Gated DeltaNet layer's maps of its input.
type DeltaProjections struct {
	Query, Key, Value, Gate, Beta, Decay device.Linear
	KeyHeadOf                            []int // for each value head
}

// DeltaProjections returns those maps, which are stored one after another, or joined key head by key head.
func (s *Scope) DeltaProjections(d DeltaShape) (p DeltaProjections) {
	keys, values, group := d.KeyHeads*d.KeySize, d.ValueHeads*d.ValueSize, d.ValueHeads/d.KeyHeads
	if s.Has(deltaInputsGate) {
		all := s.Projection(deltaInputsGate, 2*keys+2*values, d.Hidden, false)
		period := 2*d.KeySize + 2*group*d.ValueSize
		run := group * d.ValueSize
		p.Query = all.Part(keys, Interleaved(0, d.KeySize, period))
		p.Key = all.Part(keys, Interleaved(d.KeySize, d.KeySize, period))
		p.Value = all.Part(values, Interleaved(2*d.KeySize, run, period))
		p.Gate = all.Part(values, Interleaved(2*d.KeySize+run, run, period))
	} else {
		var all Stored
		all, p.Gate = s.Adjoining(deltaInputsThenGate, deltaInputs, deltaGate, 2*keys+values, values, d.Hidden)
		p.Query, p.Key, p.Value = all.Part(keys, nil), all.Part(keys, From(keys)), all.Part(values, From(2*keys))
	}
	if s.Has(deltaBetaAndDecay) {
		both := s.Projection(deltaBetaAndDecay, 2*d.ValueHeads, d.Hidden, false)
		p.Beta = both.Part(d.ValueHeads, Interleaved(0, group, 2*group))
		p.Decay = both.Part(d.ValueHeads, Interleaved(group, group, 2*group))
	} else {
		beta, decay := s.Adjoining(deltaBetaThenDecay, deltaBeta, deltaDecay, d.ValueHeads, d.ValueHeads, d.Hidden)
		p.Beta, p.Decay = beta.Part(d.ValueHeads, nil), decay
	}
	// The heads' order cannot be undone, since it is also that of the output's quantised columns.
	// No converter reorders Qwen3-Next's joined matrices, though Ollama's calls that model a Qwen3.5.
	tiled := s.c.TilesValueHeads && !s.Has(deltaBetaAndDecay)
	for head := 0; head < d.ValueHeads && !s.c.Failed(); head++ {
		if tiled {
			p.KeyHeadOf = append(p.KeyHeadOf, head%d.KeyHeads)
		} else {
			p.KeyHeadOf = append(p.KeyHeadOf, head/group)
		}
	}
	return p
}

// IndexerProjections returns a sparse-attention indexer's maps to its queries and to its one key.
func (s *Scope) IndexerProjections(heads, size, queryColumns, keyColumns int) (query, key device.Linear) {
	if s.Has(indexerQueryKey) && queryColumns == keyColumns {
		both := s.Projection(indexerQueryKey, (heads+1)*size, keyColumns, false)
		return both.Part(heads*size, nil), both.Part(size, From(heads*size))
	}
	return s.Linear(indexerQuery, heads*size, queryColumns, false), s.Linear(indexerKey, size, keyColumns, false)
}

// SpareIndexer lets an indexer's tensors be left over.
func (s *Scope) SpareIndexer() { s.Spare(Named("self_attn.indexer", "indexer")) }
