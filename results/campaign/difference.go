package campaign

import (
	"fmt"
	"strconv"
)

// Difference is the first place at which two generations part.
type Difference struct {
	Request string `json:"request"`
	Phase   string `json:"phase"` // prompt, completion or finish_reason
	// Position counts from 0 within the phase. A token is nil where its list has ended.
	Position int    `json:"position"`
	Got      *int32 `json:"got"`
	Want     *int32 `json:"want"`
}

// Compare returns nil for generations that are the same. Prompts and finish reasons count if both have them.
func Compare(got, want Generation) *Difference {
	phases := []struct {
		name      string
		got, want []int32
	}{{"prompt", got.Prompt, want.Prompt}, {"completion", got.Completion, want.Completion}}
	if len(got.Prompt) == 0 || len(want.Prompt) == 0 {
		phases = phases[1:]
	}
	for _, phase := range phases {
		if at := CommonPrefix(phase.got, phase.want); at < max(len(phase.got), len(phase.want)) {
			return &Difference{got.ID, phase.name, at, tokenAt(phase.got, at), tokenAt(phase.want, at)}
		}
	}
	if got.FinishReason != want.FinishReason && want.FinishReason != "" {
		return &Difference{Request: got.ID, Phase: "finish_reason", Position: len(got.Completion)}
	}
	return nil
}

// CommonPrefix counts the tokens with which two lists both begin.
func CommonPrefix(a, b []int32) (count int) {
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return count
}

func tokenAt(tokens []int32, position int) *int32 {
	if position < len(tokens) {
		return &tokens[position]
	}
	return nil
}

// Against words a difference from something, such as "the control".
func (d *Difference) Against(other string) string {
	if d.Phase == "finish_reason" {
		return fmt.Sprintf("%s has the tokens of %s, but another finish reason", d.Request, other)
	}
	show := func(token *int32) string {
		if token == nil {
			return "the end"
		}
		return "token " + strconv.Itoa(int(*token))
	}
	return fmt.Sprintf("%s differs from %s at %s position %d: %s, not %s",
		d.Request, other, d.Phase, d.Position, show(d.Got), show(d.Want))
}
