package assemble

import (
	"fmt"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// Replies is kld in generate mode. The Input's sequences are the prompts, each followed by the ref's reply, whose
// tokens alone are scored.
type Replies struct {
	Sampling results.Sampling `json:"Sampling"`
	Replies  []Reply          `json:"Replies"`
}

// Reply is what the ref wrote after one prompt. It has no grade.
type Reply struct {
	ID       string `json:"ID"`
	Domain   string `json:"Domain"`
	Prompt   string `json:"Prompt"` // its last message
	Response `json:"Response"`
	// Unanswered says that it reached its limit within its thinking.
	Unanswered bool `json:"Unanswered"`
}

// addReplies says in the block what was scored, and gives the folder a sample for each reply.
func addReplies(folder *results.Folder, block *results.Block, written Replies) (warnings []string) {
	summary := &results.Replies{Prompts: len(written.Replies), Sampling: written.Sampling}
	block.Mode, block.Replies = "generate", summary
	unanswered, unreadable := 0, 0
	for _, reply := range written.Replies {
		row := results.Sample{
			FormatVersion: results.FormatVersion, Benchmark: results.KLD, ID: reply.ID, Group: reply.Domain,
			Model: "ref", Prompt: reply.Prompt, Response: &reply.Text, Reasoning: reply.Reasoning,
			PromptTokens: unlessZero(reply.PromptTokens), CompletionTokens: reply.completionCount(),
			Truncated: reply.Truncated,
		}
		if reply.Unreadable != "" {
			row.Response, row.Error = nil, &reply.Unreadable
			unreadable++
		}
		if reply.Truncated {
			summary.Truncated++
		}
		if reply.Unanswered {
			unanswered++
		}
		folder.Samples = append(folder.Samples, row)
	}

	warnings = append(warnings, "the text is "+summary.Words()+
		", so the perplexities cannot be set beside those on any other text")
	prompts := page.Count(summary.Prompts, "prompt")
	if unanswered > 0 {
		warnings = append(warnings, fmt.Sprintf("on %d of the %s the reply reached its limit while still thinking, "+
			"so no answer is scored there: raise --max-tokens, or give --thinking off", unanswered, prompts))
	}
	if unreadable > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the %s are left out, since the ref's server could not read "+
			"its own reply", unreadable, prompts))
	}
	return warnings
}
