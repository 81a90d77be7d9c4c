package respond

import (
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results/assemble"
)

// AddPrompts adds each problem's prompt to w, so that an outline has its domain and a fingerprint its ids.
func (r *Runner) AddPrompts(w *task.Work) {
	for index, p := range r.prompts {
		w.Add(r.items[index].Group, p.tokens, task.Everything)
	}
}

// elasticReserve is the length of an elastic response for which memory is demanded in advance.
const elasticReserve = 256

// Longest stands for the longest sequence that Responses can make, or if they are elastic, for a short one.
func (r *Runner) Longest() stream.Sequence {
	var prompt []int32
	room := 0
	for index, p := range r.prompts {
		if r.elastic(r.items[index]) {
			p.room = min(p.room, elasticReserve)
		}
		if len(p.tokens)+p.room > len(prompt)+room {
			prompt, room = p.tokens, p.room
		}
	}
	var w task.Work
	w.Add("", slices.Concat(prompt, make([]int32, room)), func(position int) bool { return position >= len(prompt) })
	return w.Sequences[0]
}

// Overlong counts the prompts that leave no room for a response in a window, and all prompts.
func (r *Runner) Overlong(window int) (overlong, all int) {
	for _, p := range r.prompts {
		if len(p.tokens) >= window {
			overlong++
		}
	}
	return overlong, len(r.prompts)
}

// Responses returns each prompt followed by the ref's first response to it, whose tokens alone are scored.
// Further samples are left out, since the intervals take sequences as independent. Unless window is 0, no sequence
// is longer than that, and shortened says whether any response lost its end so.
func (r *Runner) Responses(window int) (sequences []stream.Sequence, places []stream.Place, shortened bool, err error) {
	var w task.Work
	for item, p := range r.prompts {
		for _, response := range r.responses[0][item*r.settings.Samples:][:r.settings.Samples] {
			if !readable(response) || window > 0 && len(p.tokens) >= window {
				continue
			}
			tokens, err := r.responseTokens(p, response)
			if err != nil {
				return nil, nil, false, err
			}
			tokens = slices.Concat(p.tokens, tokens[:min(len(tokens), p.room)])
			if window > 0 && len(tokens) > window {
				tokens, shortened = tokens[:window], true
			}
			if w.Add(r.items[item].Group, tokens, func(position int) bool { return position >= len(p.tokens) }) {
				places = append(places, stream.Place{Number: item, Parity: item % 2})
				break
			}
		}
	}
	return w.Sequences, places, shortened, nil
}

// Group is a problem's.
func (r *Runner) Group(item int) string { return r.items[item].Group }

// responseTokens encodes again what a server gave only as text.
func (r *Runner) responseTokens(p prompt, response *assemble.Response) ([]int32, error) {
	if len(response.Tokens) > 0 {
		return response.Tokens, nil
	}
	text := response.Text
	if response.Reasoning != "" {
		text = openThinking + response.Reasoning
		if response.Text != "" || !response.Truncated {
			text += closeThinking + response.Text
		}
	}
	if p.opensThinking {
		text = strings.TrimPrefix(text, openThinking)
	}
	return r.models.Tokenizer.Encode(text)
}
