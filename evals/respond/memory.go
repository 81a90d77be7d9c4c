package respond

import (
	"errors"
	"fmt"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results/assemble"
)

// loadWhole has a task whose prompts lie on the disk read them whole, if it is not going to be asked to Fit them.
func (r *Runner) loadWhole() error {
	own, isLazy := r.task.(interface{ LoadWhole() error })
	if isLazy && (r.models.Tokenizer == nil || r.settings.Context == 0) {
		return own.LoadWhole()
	}
	return nil
}

// Problems is their number.
func (r *Runner) Problems() int { return len(r.items) }

// MostResponses is the size of the most that Responses can make with a window, for its own problems and for more like
// the longest. It also has the budget expect the responses themselves. Elastic ones count as short.
func (r *Runner) MostResponses(window int, more int64) (size stream.Size) {
	const bytesPerToken = 16 // as text and as an id, with the collector's room
	var longest stream.Size
	written := int64(0)
	for index, p := range r.prompts {
		if r.elastic(r.items[index]) {
			p.room = min(p.room, elasticReserve)
		}
		written += int64(p.room)
		if window > 0 {
			p.room = max(min(p.room, window-len(p.tokens)), 0)
		}
		size.Add(stream.Size{Sequences: 1, Tokens: int64(len(p.tokens) + p.room), Scored: int64(p.room)})
		longest.Tokens = max(longest.Tokens, int64(len(p.tokens)+p.room))
		longest.Scored = max(longest.Scored, int64(p.room))
	}
	size.Add(stream.Size{Sequences: more, Tokens: more * longest.Tokens, Scored: more * longest.Scored})
	written += more * longest.Scored
	// The sequences are copies of the prompts.
	r.settings.Budget.Expect(bytesPerToken*written*int64(r.settings.Samples*len(r.models.Models)) + 8*size.Tokens)
	return size
}

// hold counts a response that has come and is saved. Once they outgrow the memory, it says what all of them need.
func (r *Runner) hold(response *assemble.Response) error {
	const forResponse = 256
	bytes := int64(forResponse + len(response.Text) + len(response.Reasoning) + 4*len(response.Tokens))
	r.held.responses, r.held.bytes = r.held.responses+1, r.held.bytes+bytes
	if r.settings.Budget.Keep(bytes) {
		return nil
	}
	owed := int64(0)
	for _, own := range r.responses {
		for index, response := range own {
			if response == nil && r.owns(index) {
				owed++
			}
		}
	}
	// The rest may be half as long again, and the collector takes as much as they do.
	r.settings.Budget.Expect(3*owed*r.held.bytes/r.held.responses + r.held.bytes/2)
	refusal, _ := errors.AsType[*budget.Error](r.settings.Budget.Err())
	refusal.Needs = fmt.Sprintf("%d more responses like those so far need", owed)
	refusal.Advice = "cut the run with --shard"
	return refusal
}
