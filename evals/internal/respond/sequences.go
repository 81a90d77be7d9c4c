package respond

import (
	"slices"
	"strings"

	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/engine/stream"
	"github.com/moeval/moeval/internal/results/assemble"
)

// AddPrompts adds each problem's prompt to w, so that an outline has its domain and a fingerprint its ids.
func (r *Runner) AddPrompts(w *work.Work) {
	for index, p := range r.prompts {
		w.Add(r.items[index].Group, p.tokens, work.Everything)
	}
}

// Longest stands for the longest sequence that Responses can make.
func (r *Runner) Longest() stream.Sequence {
	longest := slices.MaxFunc(r.prompts, func(a, b prompt) int { return len(a.tokens) + a.room - len(b.tokens) - b.room })
	var w work.Work
	w.Add("", slices.Concat(longest.tokens, make([]int32, longest.room)), func(position int) bool { return position >= len(longest.tokens) })
	return w.Sequences[0]
}

// Responses returns each prompt followed by the ref's first response to it, whose tokens alone are scored.
// Further samples are left out, since the intervals take sequences as independent.
func (r *Runner) Responses() (sequences []stream.Sequence, places []stream.Place, err error) {
	var w work.Work
	for item, p := range r.prompts {
		for _, response := range r.responses[0][item*r.options.Samples:][:r.options.Samples] {
			if response == nil || response.Error != "" {
				continue
			}
			tokens, err := r.responseTokens(p, response)
			if err != nil {
				return nil, nil, err
			}
			tokens = slices.Concat(p.tokens, tokens[:min(len(tokens), p.room)])
			if w.Add(r.items[item].Group, tokens, func(position int) bool { return position >= len(p.tokens) }) {
				places = append(places, stream.Place{Number: item, Parity: item % 2})
				break
			}
		}
	}
	return w.Sequences, places, nil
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
		if text = openThinking + response.Reasoning; response.Text != "" || !response.Truncated {
			text += closeThinking + response.Text
		}
	}
	if p.opensThinking {
		text = strings.TrimPrefix(text, openThinking)
	}
	return r.lineup.Tokenizer.Encode(text)
}
