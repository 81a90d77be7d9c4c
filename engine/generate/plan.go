package generate

import (
	"errors"
	"fmt"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/internal/budget"
)

// plan divides the memory budget.
type plan struct {
	longest int // tokens of a prompt with its response
	// roomy says that the longest cache takes no memory that would have made the steps quicker.
	roomy bool
	// A step takes at most this many tokens, of at most this many responses.
	stepTokens, stepResponses int
	activationBytes           int
	// resident says that the weights fit in the budget too, and so can be used where the system caches them.
	resident bool
	// packed is the matrices that fit a second time, in the form in which they are multiplied.
	packed []*device.Matrix
	// cacheBytes is for all caches together. One takes fixedBytes, and pageBytes for each page.
	cacheBytes, fixedBytes, pageBytes int64
}

func (p *plan) cacheOf(length int) int64 {
	return p.fixedBytes + p.pageBytes*int64(device.Pieces(length, device.PagePositions))
}

// The sizes of step beyond which little is gained.
const (
	usualStepTokens    = 4096
	usualStepResponses = 256
)

// planStage plans for the requests' whole length, unless some are elastic and that would leave little memory. It
// then plans for less, so that the many short responses are neither refused nor slowed for the sake of a long one.
// reached is the length to which the previous plan has brought the responses, or 0.
func (e *Engine) planStage(requests []llm.Request, reached int) (*plan, error) {
	whole, least := 1, reached+device.PagePositions
	for _, request := range requests {
		whole = max(whole, len(request.Tokens)+request.MaxTokens)
		if request.Elastic {
			least = max(least, len(request.Tokens)+device.PagePositions)
		} else {
			least = max(least, len(request.Tokens)+request.MaxTokens)
		}
	}
	least = min(least, whole)
	// Each stage feeds its responses their tokens again, so one that can double their length does, roomy or not.
	for longest := whole; ; longest = (least + longest) / 2 {
		p, err := e.plan(requests, longest)
		_, tooLong := errors.AsType[*budget.Error](err)
		switch {
		case err == nil && (p.roomy || longest == least || longest/2 < 2*reached):
			return p, nil
		case err != nil && (!tooLong || longest == least && reached == 0):
			return nil, err
		case err != nil && longest == least:
			_, err = e.plan(requests, whole)
			return nil, fmt.Errorf("%s has not ended %d of its responses after %d tokens, and %w",
				e.model.Name, len(requests), reached, err)
		}
	}
}

// plan is for responses that are, with their prompts, at most longest tokens.
func (e *Engine) plan(requests []llm.Request, longest int) (*plan, error) {
	longestPrompt := 1
	for index, request := range requests {
		if len(request.Tokens) == 0 || request.MaxTokens < 1 {
			return nil, fmt.Errorf("request %d has no prompt, or allows no tokens", index)
		}
		for _, token := range request.Tokens {
			if int(token) >= e.model.Network.Embedding.Rows {
				return nil, fmt.Errorf("prompt %d has token id %d, which is outside the vocabulary of %s",
					index, token, e.model.Name)
			}
		}
		longestPrompt = max(longestPrompt, len(request.Tokens))
	}

	p := &plan{longest: longest}
	one, two := e.rehearseCache(1), e.rehearseCache(device.PagePositions+1)
	p.pageBytes = two - one
	p.fixedBytes = one - p.pageBytes

	least := max(longestPrompt, device.PagePositions)
	p.stepTokens, p.stepResponses = max(least, usualStepTokens), min(max(len(requests), 1), usualStepResponses)
	for {
		activations, workers := e.rehearseSteps(p, longestPrompt, longest)
		// A sixteenth is left for what the collector has yet to free.
		free := e.options.Memory - e.options.Memory/16 - e.options.Reserved - int64(activations+workers)
		smallest := p.stepTokens == least && p.stepResponses == 1
		if missing := p.cacheOf(longest) - free; smallest && missing > 0 {
			return nil, &budget.Error{
				Needed: e.options.Memory + missing + missing/15 + 1, Budget: e.options.Memory,
				Needs: fmt.Sprintf("a prompt and response of %d tokens need", longest), Advice: "lower --max-tokens",
			}
		} else if smallest || missing <= 0 && int64(activations) < free {
			p.activationBytes, p.cacheBytes = activations, free
			p.roomy = p.cacheOf(longest) <= free/2
			spare := min(free/2, free-p.cacheOf(longest)) - e.model.FileBytes
			p.resident = spare >= 0
			if p.resident {
				packed, bytes := choosePacked(e.options.Rehearsal(), e.model.Network, spare)
				p.packed, p.cacheBytes = packed, p.cacheBytes-e.model.FileBytes-bytes
			}
			return p, nil
		}
		p.stepTokens, p.stepResponses = max(p.stepTokens/2, least), max(p.stepResponses/2, 1)
	}
}

// choosePacked returns the matrices to keep packed within a budget, and the bytes that they take. Experts come
// last, since the other matrices serve every token.
func choosePacked(dev device.Device, network *blocks.Network, room int64) (packed []*device.Matrix, bytes int64) {
	matrices := []*device.Matrix{network.Head}
	for _, role := range []device.Role{device.RouterWeights, device.Projection, device.Expert} {
		for _, layer := range network.Layers {
			for _, matrix := range layer.Weights {
				if matrix.Role == role {
					matrices = append(matrices, matrix)
				}
			}
		}
	}
	for _, matrix := range matrices {
		if more := int64(dev.ResidentBytes(matrix)); more > 0 && bytes+more <= room {
			packed, bytes = append(packed, matrix), bytes+more
		}
	}
	return packed, bytes
}

// rehearse runs a step of segments that have these numbers of earlier and new tokens, with so many rows of logits.
// It returns the last segment's cache.
func rehearse(dev device.Device, model llm.Model, rows int, segments ...[2]int) (cache *blocks.Cache) {
	var batch blocks.Batch
	for _, segment := range segments {
		cache = new(blocks.Cache)
		cache.Pretend(segment[0])
		batch.Extend(make([]int32, segment[1]), cache)
	}
	stream.Step(dev, model.Model, batch, nil, make([]int32, rows))
	dev.Rewind(device.Mark{})
	return cache
}

// rehearseSteps returns the memory of the largest steps: one of prompts, and one of responses.
func (e *Engine) rehearseSteps(p *plan, longestPrompt, longest int) (activations, workers int) {
	dev := e.options.Rehearsal()
	prompts := [][2]int{{0, longestPrompt}}
	responses := [][2]int{{max(longest-device.PagePositions, 1), device.PagePositions}}
	for index := 1; index < p.stepResponses; index++ {
		prompts = append(prompts, [2]int{0, 1 + min((p.stepTokens-longestPrompt)/(p.stepResponses-1), longestPrompt)})
		responses = append(responses, [2]int{1, 1})
	}
	rehearse(dev, e.model, len(prompts), prompts...)
	rehearse(dev, e.model, len(responses), responses...)
	return dev.Needs()
}

// rehearseCache returns the size of a cache of a length.
func (e *Engine) rehearseCache(length int) int64 {
	dev, cache := e.options.Rehearsal(), new(blocks.Cache)
	cache.Pretend(length + device.PagePositions/2) // past the reach of any convolution
	for range 2 {                                  // a recurrent state is held twice
		var batch blocks.Batch
		batch.Extend([]int32{0}, cache)
		stream.Step(dev, e.model.Model, batch, nil, nil)
	}
	return int64(cache.Bytes())
}
