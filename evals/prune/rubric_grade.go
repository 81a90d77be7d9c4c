package prune

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
)

// Verdict is a response's grade. One that stalled or was truncated has not passed; it may be both.
type Verdict struct {
	Passed, Stalled, Truncated bool
	Reason                     string // why it did not pass
}

var fenced = regexp.MustCompile("(?s)^```\\w*\\s*(.*?)\\s*```$")

// Grade judges the response to one task.
func (r *Rubric) Grade(index int, response llm.Response) Verdict {
	own := r.Tasks[index]
	answer, finished := task.Answer(task.Reply{Text: response.Text})
	answer = strings.TrimSpace(answer)
	stalled := finished && answer == "" || response.Truncated && loops(response.Tokens)
	v := Verdict{Truncated: response.Truncated, Stalled: stalled}
	switch {
	case v.Stalled:
		v.Reason = "stalled: it wrote nothing, or went round in a loop"
	case v.Truncated:
		v.Reason = "truncated: it reached its limit of tokens"
	case !finished:
		v.Reason = "its thinking is unfinished"
	case own.match != nil && !own.match.MatchString(answer):
		v.Reason = "it does not match " + own.match.String()
	case !strings.Contains(strings.ToLower(answer), strings.ToLower(own.contains)):
		v.Reason = "it does not contain " + own.contains
	case own.reject != nil && own.reject.MatchString(answer):
		v.Reason = "it matches " + own.reject.String()
	case own.value != nil && !equalsJSON(fenced.ReplaceAllString(answer, "$1"), *own.value):
		v.Reason = "it is not the JSON asked for"
	default:
		v.Passed = true
	}
	return v
}

func equalsJSON(text string, want any) bool {
	var got any
	return json.Unmarshal([]byte(text), &got) == nil && reflect.DeepEqual(got, want)
}

// loops reports whether tokens end with one run of them, three times or more and over 24 tokens or more.
func loops(tokens []int32) bool {
	const leastRepeats, leastTokens = 3, 24
	for period := 1; period*leastRepeats <= len(tokens); period++ {
		length := period
		for length < len(tokens) && tokens[len(tokens)-1-length] == tokens[len(tokens)-1-length+period] {
			length++
		}
		if length >= max(leastRepeats*period, leastTokens) {
			return true
		}
	}
	return false
}
