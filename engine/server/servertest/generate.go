package servertest

import "slices"

type generation struct {
	prompt, completion []int32
	cached             *int
	drafted, accepted  int
}

func (m *mock) generate(r request, prompt []int32) generation {
	m.requests++
	g, tokens := generation{prompt: prompt}, slices.Clone(prompt)
	for range unless(m, "ends early", r.MaxTokens, 5) {
		if m.Next != nil {
			tokens = append(tokens, m.Next(tokens))
		} else {
			tokens = append(tokens, (tokens[len(tokens)-1]*31+int32(len(tokens)))%200)
		}
	}
	g.completion = tokens[len(prompt):]
	if m.Fault == "changes a token always" || m.Fault == "changed token" && m.requests == 2 {
		g.completion[7]++
	}
	if m.Speculates && m.Fault != "no drafts" {
		g.drafted, g.accepted = 12, unless(m, "accepts no draft", 8, 0)
	}
	if r.CachePrompt != nil && !*r.CachePrompt {
		delete(m.cache, r.Salt)
	}
	shared := 0
	for _, earlier := range m.cache[r.Salt] {
		count := 0
		for count < min(len(earlier), len(prompt)) && earlier[count] == prompt[count] {
			count++
		}
		shared = max(shared, count)
	}
	m.cache[r.Salt] = append(m.cache[r.Salt], tokens)
	switch full := shared == len(prompt); {
	case m.Fault == "false cache hit" && shared == 0:
		shared = 32
	case m.Fault == "false partial hit" && shared > 0 && !full:
		shared += 32
	case m.Fault == "misses a full hit" && full, m.Fault == "misses a partial hit" && !full:
		shared = 0
	}
	if m.Dialect != "llaminar" {
		shared = min(shared, len(prompt)-1)
	}
	if m.Dialect == "vllm" {
		shared -= shared % 16
	}
	if m.Fault != "counts no hits" {
		g.cached = &shared
	}
	if m.Fault == "gives no ids" {
		g.completion = []int32{}
	}
	return g
}

func (m *mock) native(g generation) object {
	timings := object{"cache_n": g.cached}
	if g.drafted > 0 {
		timings["draft_n"], timings["draft_n_accepted"] = g.drafted, g.accepted
	}
	return object{
		"content": "text", "tokens": g.completion, "stop_type": "limit", "timings": timings,
		"tokens_evaluated": len(g.prompt), "tokens_predicted": len(g.completion) + unless(m, "miscounts its ids", 0, 1),
	}
}

func (m *mock) inDialect(g generation) object {
	choice := object{"message": object{"content": "text"}, "finish_reason": "length"}
	usage := m.usage(len(g.prompt), len(g.completion)+unless(m, "miscounts its ids", 0, 1))
	reply := object{"choices": []object{choice}, "usage": usage}
	if m.Dialect != "llaminar" && g.cached != nil && *g.cached > 0 {
		usage["prompt_tokens_details"] = object{"cached_tokens": g.cached}
	}
	switch m.Dialect {
	case "vllm":
		reply["prompt_token_ids"], choice["token_ids"] = g.prompt, g.completion
		if m.Speculates {
			counts := object{"num_draft_tokens": g.drafted, "num_accepted_draft_tokens": g.accepted}
			reply["metrics"] = object{"speculative_decoding": counts}
		}
	case "sglang":
		choice["prompt_token_ids"], choice["response_token_ids"] = g.prompt, g.completion
		if m.Speculates {
			counts := object{"spec_num_proposed_drafts": g.drafted, "spec_num_correct_drafts": g.accepted}
			reply["sglext"] = object{"spec_tokens_details": counts}
		}
	case "llaminar":
		reply["token_ids"] = object{"prompt": g.prompt, "completion": g.completion}
		reply["runtime_summary"] = m.summary(g)
	}
	return reply
}

func (m *mock) summary(g generation) object {
	summary := m.movement()
	summary["mtp"] = object{
		"enabled": m.Speculates, "verify_mode": "speculative-sampling",
		"current_depth": unless(m, "drafts too deep", 2, 9), "min_depth": 1, "max_depth": 4,
		"draft_steps": g.drafted, "accepted_tokens": g.accepted,
		"verifier_runs": g.drafted, "verifier_token_count": g.drafted,
		"stochastic_accept_tests": g.drafted, "depth_policy_updates": unless(m, "never adapts its depth", g.drafted, 0),
	}
	if g.cached != nil {
		hit, full := *g.cached > 0, *g.cached == len(g.prompt)
		summary["prefix_cache"] = object{
			"enabled": true, "hit": full, "partial_hit": hit && !full,
			"requested_tokens": len(g.prompt), "matched_tokens": g.cached,
			"terminal_logits_restored": full, "terminal_hidden_restored": full && m.Speculates,
			"mtp_state_restored":    hit && m.Speculates,
			"hybrid_state_restored": hit && m.Fault != "forgets recurrent state",
		}
	}
	return summary
}

func (m *mock) movement() object {
	moves := []object{}
	for device := range unless(m, "leaves a cycle open", 2, 1) {
		if m.Moves && m.Fault != "moves no expert" {
			moves = append(moves, object{
				"transaction": 1, "cycle_index": 0, "layer": 3,
				"expert":             device + unless(m, "rewrites its moves", 0, m.requests),
				"source_participant": device, "destination_participant": 1 - device,
				"movement_axis": "tier_residency", "blocking_inference": m.Fault == "blocks on a move",
			})
		}
	}
	axes := []string{"tier_residency", "participant_placement"}[:unless(m, "leaves out an axis", 1, 2)]
	economy := object{"projected_net_benefit_ns": unless(m, "moves for nothing", 900, 0)}
	return object{
		"expert_movement":          object{"complete": true, "edges": moves, "economy": []object{economy}},
		"expert_movement_topology": object{"available_axes": axes},
	}
}
