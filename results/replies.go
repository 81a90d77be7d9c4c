package results

import (
	"fmt"

	"github.com/moeval/moeval/results/page"
)

// Replies describes the text of kld in generate mode, which the ref wrote itself.
type Replies struct {
	Prompts   int      `json:"prompts"`   // each has one reply
	Truncated int      `json:"truncated"` // replies that reached their limit, and are scored as they stand
	Sampling  Sampling `json:"sampling"`
}

// Words says what the text is. It is empty for nil.
func (r *Replies) Words() string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("the ref's own replies to %s (%s%s)", page.Count(r.Prompts, "prompt"), r.Sampling.Words(),
		page.If(r.Truncated > 0, fmt.Sprintf("; %d cut off", r.Truncated)))
}
