package results

import "github.com/moeval/moeval/metrics"

// LayerDetail is what the command layers adds to each layer that it was asked about. A plain figure has each
// model on its own states; an isolated one has the coder's layer fed the ref's input. The figures of a block
// that the layer lacks are nil.
type LayerDetail struct {
	IsolatedStateCos   float64           `json:"isolated_state_cos"`
	IsolatedStateCosCI *metrics.Interval `json:"isolated_state_cos_ci95"`
	IsolatedMoECos     *float64          `json:"isolated_moe_cos"`
	IsolatedMoECosCI   *metrics.Interval `json:"isolated_moe_cos_ci95"`
	MixerCos           *float64          `json:"mixer_cos"`
	MixerCosCI         *metrics.Interval `json:"mixer_cos_ci95"`
	IsolatedMixerCos   *float64          `json:"isolated_mixer_cos"`
	IsolatedMixerCosCI *metrics.Interval `json:"isolated_mixer_cos_ci95"`

	// ‖coder − ref‖ / ‖ref‖ over all tokens; nil where the ref's is zero and the coder's is not.
	StateError         *float64 `json:"state_rel_l2"`
	MoEError           *float64 `json:"moe_rel_l2"`
	MixerError         *float64 `json:"mixer_rel_l2"`
	IsolatedStateError *float64 `json:"isolated_state_rel_l2"`
	IsolatedMoEError   *float64 `json:"isolated_moe_rel_l2"`
	IsolatedMixerError *float64 `json:"isolated_mixer_rel_l2"`

	// The lowest cosine of any token's state, and where that token stands.
	WorstTokenCos         float64 `json:"worst_token_cos"`
	WorstTokenSequence    int     `json:"worst_token_sequence"`
	WorstTokenPosition    int     `json:"worst_token_position"`
	IsolatedWorstTokenCos float64 `json:"isolated_worst_token_cos"`

	// These are nil unless both models' layers have experts.
	RoutingOverlap         *float64 `json:"routing_overlap_pct"` // of the ref's choices, those that the coder makes too
	IsolatedRoutingOverlap *float64 `json:"isolated_routing_overlap_pct"`
	MissingExpertWeight    *float64 `json:"missing_expert_weight_pct"` // of the ref's routing weight
	ExpertsRef             *int     `json:"experts_ref"`
	ExpertsCoder           *int     `json:"experts_coder"`
	ExpertsMatched         *int     `json:"experts_matched"`

	// AttributedKLD is the mean KLD of the ref with this layer alone taken from the coder; nil unless asked for.
	AttributedKLD   *float64          `json:"attributed_kld"`
	AttributedKLDCI *metrics.Interval `json:"attributed_kld_ci95"`

	BitsPerWeight float64  `json:"bits_per_weight"` // of the coder's whole layer
	Tensors       []Tensor `json:"tensors"`
}

// Tensor is one of the coder's tensors, or all its routed experts' tensors of one name and format.
type Tensor struct {
	Name          string  `json:"name"`
	Format        string  `json:"format"`
	RefFormat     string  `json:"ref_format"` // empty if the ref has no counterpart
	Weights       int64   `json:"weights"`
	BitsPerWeight float64 `json:"bits_per_weight"`
	// Error is ‖coder − ref‖ / ‖ref‖ over the weights that have a counterpart; nil if none has.
	Error *float64 `json:"weight_rel_l2"`
}

// Attribution completes the layers' AttributedKLD with the parts of the model outside them.
type Attribution struct {
	Embedding   float64           `json:"embedding_kld"`
	EmbeddingCI *metrics.Interval `json:"embedding_kld_ci95"`
	Head        float64           `json:"head_kld"` // the final norm and the output head
	HeadCI      *metrics.Interval `json:"head_kld_ci95"`
	// Sum adds those two and the layers' that were asked about. Errors interact, so it is not the mean KLD.
	Sum float64 `json:"sum_kld"`
}
