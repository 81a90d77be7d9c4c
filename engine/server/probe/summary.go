package probe

// Summary is Llaminar's runtime_summary: its own account of a request.
type Summary struct {
	Prefix      *PrefixSummary      `json:"prefix_cache"`
	Speculation *SpeculationSummary `json:"mtp"`
	Movement    *Movement           `json:"expert_movement"`
	Topology    *struct {
		Axes []string `json:"available_axes"`
	} `json:"expert_movement_topology"`
}

// PrefixSummary says what the prefix cache restored.
type PrefixSummary struct {
	Enabled    *bool
	Bypassed   bool
	Hit        bool
	PartialHit bool `json:"partial_hit"`
	Requested  *int `json:"requested_tokens"`
	Matched    *int `json:"matched_tokens"`
	Logits     bool `json:"terminal_logits_restored"`
	Hidden     bool `json:"terminal_hidden_restored"`
	DraftState bool `json:"mtp_state_restored"`
	Recurrent  bool `json:"hybrid_state_restored"`
}

// SpeculationSummary says what the draft head did.
type SpeculationSummary struct {
	Enabled, Bypassed bool
	VerifyMode        string `json:"verify_mode"`
	Depth             *int   `json:"current_depth"`
	LeastDepth        *int   `json:"min_depth"`
	MostDepth         *int   `json:"max_depth"`
	DepthUpdates      int    `json:"depth_policy_updates"`
	DraftSteps        int    `json:"draft_steps"`
	Accepted          int    `json:"accepted_tokens"`
	VerifierRuns      int    `json:"verifier_runs"`
	VerifierTokens    int    `json:"verifier_token_count"`
	AcceptTests       int    `json:"stochastic_accept_tests"`
}

// Movement is the ledger of experts moved since the server started.
type Movement struct {
	Complete *bool
	Moves    []Move `json:"edges"`
	Economy  []struct {
		Benefit float64 `json:"projected_net_benefit_ns"`
		Spread  float64 `json:"accepted_spread_improvement"`
	}
}

// Move is one expert's. Its names may be numbers or texts.
type Move struct {
	Authority, Transaction any
	Epoch                  any `json:"candidate_epoch"`
	Layer, Expert          *int
	Cycle                  any    `json:"cycle_index"`
	CycleSize              int    `json:"cycle_size"`
	Axis                   string `json:"movement_axis"`
	Source                 any    `json:"source_participant"`
	Destination            any    `json:"destination_participant"`
	Blocking               bool   `json:"blocking_inference"`
}
