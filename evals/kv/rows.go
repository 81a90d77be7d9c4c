package kv

import (
	"context"
	"fmt"
	"slices"
	"strings"

	data "github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/task"
)

// questionTokens end a row's prompt. That holds the question of LongBench's QA templates, unless it is unusually long.
const questionTokens = 64

// IsQuestion reports whether a row is scored by qa_f1.
func IsQuestion(item task.Item) bool { return item.Labels["metric"] == string(data.F1) }

// Rows returns a set's QA rows as prompts of at most size tokens. A longer one loses its middle, by LongBench's rule.
// With pad, a shorter one gets filler around its passage, up to exactly that size.
func (m *PromptMaker) Rows(ctx context.Context, set *longbench.Set, size int, pad bool) (prompts []Prompt, err error) {
	const leastRoom = 32
	room := size - len(m.opening) - len(m.closing)
	if room < leastRoom {
		return nil, fmt.Errorf("%w for LongBench's rows, which take at least %d tokens",
			ErrTooShort, size-room+leastRoom)
	}
	cut, err := set.Fit(m.tokenizer, room)
	if err != nil {
		return nil, err
	}
	seen := map[string]int{}
	for index, item := range set.Items() {
		seen[item.Group]++
		if !IsQuestion(item) {
			continue
		}
		text := item.Prompt.Text
		for _, message := range item.Prompt.Messages {
			text += message.Content
		}
		body := m.encode(text)
		question := min(questionTokens, len(body)/2)
		if at := strings.LastIndex(text, "\n\n"); pad && at >= 0 {
			passage, asked := m.encode("\n\n"+text[:at]+"\n\n"), m.encode(text[at:])
			if missing := room - len(passage) - len(asked); missing >= 0 {
				const depth = 0.3
				body = append(m.filler(m.random(item.ID), missing, insertion{depth, passage}), asked...)
				question = len(asked)
			}
		}
		if excess := len(body) - room; excess > 0 { // the text of a special token is longer as plain text
			body, cut[index] = slices.Delete(body, room/2, room/2+excess), true
			question = min(question, room/2)
		}
		prompts = append(prompts, Prompt{
			ID: item.ID, Tokens: slices.Concat(m.opening, body, m.closing), Question: max(question+len(m.closing), 1),
			MaxTokens: item.MaxTokens, Group: item.Group, Row: seen[item.Group] - 1,
			Expected: set.Answers(index), Cut: cut[index],
			Grade: func(answer string) (strict, lenient float64) {
				// LongBench's grader has no faults to report
				verdict, _ := set.Grade(ctx, index, task.Reply{Text: answer})
				return verdict.Score, verdict.Score
			},
		})
	}
	return prompts, m.Err
}
