package checkpoint

import "github.com/moeval/moeval/internal/engine/compute"

var (
	latentKeyValue = Named("self_attn.kv_b_proj", "attn_kv_b")
	latentKey      = Named("", "attn_k_b")
	latentValue    = Named("", "attn_v_b")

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
	indexerQuery    = Named("self_attn.indexer.wq_b", "indexer.q_proj indexer.attn_q_b")
	indexerKey      = Named("self_attn.indexer.wk", "indexer.k_proj indexer.attn_k")
)

// LatentExpansion returns latent attention's maps from the latent to each head's key and value. They
// are stored together, head by head, or in GGUF apart, with each head's keys transposed.
func (s *Scope) LatentExpansion(heads, keySize, valueSize, rank int) (key, value compute.Linear) {
	if s.Has(latentKey) {
		if s.Has(latentKeyValue) { // some converters keep the original too
			_, tensor := s.find(latentKeyValue)
			s.c.used[tensor] = true
		}
		return s.transposed(compute.Projection, latentKey, heads, keySize, rank).All(),
			s.Stored(compute.Projection, latentValue, heads, valueSize, rank).All()
	}
	both, period := s.Stored(compute.Projection, latentKeyValue, heads*(keySize+valueSize), rank), keySize+valueSize
	return both.Part(heads*keySize, Interleaved(0, keySize, period)), both.Part(heads*valueSize, Interleaved(keySize, valueSize, period))
}

// DeltaShape describes a Gated DeltaNet layer.
type DeltaShape struct{ KeyHeads, ValueHeads, KeySize, ValueSize, Hidden int }

// DeltaProjections are a Gated DeltaNet layer's maps of its input.
type DeltaProjections struct {
	Query, Key, Value, Gate, Beta, Decay compute.Linear
	KeyHeadOf                            []int // for each value head
}

// DeltaProjections returns those maps, which are stored one after another, or joined key head by key head.
func (s *Scope) DeltaProjections(d DeltaShape) (p DeltaProjections) {
	keys, values, group := d.KeyHeads*d.KeySize, d.ValueHeads*d.ValueSize, d.ValueHeads/d.KeyHeads
	if s.Has(deltaInputsGate) {
		all, period, run := s.Projection(deltaInputsGate, 2*keys+2*values, d.Hidden, false), 2*d.KeySize+2*group*d.ValueSize, group*d.ValueSize
		p.Query, p.Key = all.Part(keys, Interleaved(0, d.KeySize, period)), all.Part(keys, Interleaved(d.KeySize, d.KeySize, period))
		p.Value, p.Gate = all.Part(values, Interleaved(2*d.KeySize, run, period)), all.Part(values, Interleaved(2*d.KeySize+run, run, period))
	} else {
		var all Stored
		all, p.Gate = s.Adjoining(deltaInputsThenGate, deltaInputs, deltaGate, 2*keys+values, values, d.Hidden)
		p.Query, p.Key, p.Value = all.Part(keys, nil), all.Part(keys, From(keys)), all.Part(values, From(2*keys))
	}
	if s.Has(deltaBetaAndDecay) {
		both := s.Projection(deltaBetaAndDecay, 2*d.ValueHeads, d.Hidden, false)
		p.Beta, p.Decay = both.Part(d.ValueHeads, Interleaved(0, group, 2*group)), both.Part(d.ValueHeads, Interleaved(group, group, 2*group))
	} else {
		beta, decay := s.Adjoining(deltaBetaThenDecay, deltaBeta, deltaDecay, d.ValueHeads, d.ValueHeads, d.Hidden)
		p.Beta, p.Decay = beta.Part(d.ValueHeads, nil), decay
	}
	// The heads' order cannot be undone, since it is also that of the output's quantised columns.
	for head := 0; head < d.ValueHeads && !s.c.Failed(); head++ {
		if s.c.TilesValueHeads {
			p.KeyHeadOf = append(p.KeyHeadOf, head%d.KeyHeads)
		} else {
			p.KeyHeadOf = append(p.KeyHeadOf, head/group)
		}
	}
	return p
}

// IndexerProjections returns a sparse-attention indexer's maps to its queries and to its one key.
func (s *Scope) IndexerProjections(heads, size, queryColumns, keyColumns int) (query, key compute.Linear) {
	if s.Has(indexerQueryKey) && queryColumns == keyColumns {
		both := s.Projection(indexerQueryKey, (heads+1)*size, keyColumns, false)
		return both.Part(heads*size, nil), both.Part(size, From(heads*size))
	}
	return s.Linear(indexerQuery, heads*size, queryColumns, false), s.Linear(indexerKey, size, keyColumns, false)
}
