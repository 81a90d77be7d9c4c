package livecodebench

import (
	"strings"

	data "github.com/moeval/moeval/datasets/livecodebench"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
)

const (
	systemMessage = "You are a skilled Python programmer. For the problem that follows, write a Python program that " +
		"does what the statement asks and passes every test."
	starterFormat = "Complete this starter code, and give the whole solution in one fenced block.\n"
	stdinFormat   = "Read the input from standard input and write the answer to standard output; do not build the " +
		"examples into the program. Give the whole program in one fenced block, like this:\n"
	placeholder = "# your program"
	answerCue   = "### Answer: (in a fenced block, as above)\n\n"
)

// newItem sets no stop text. The official "###" is for base models, and would end a chat model's reply at
// its first heading.
func newItem(problem *data.Problem) task.Item {
	format := stdinFormat + fenced(placeholder)
	if problem.Starter != "" {
		format = starterFormat + fenced(problem.Starter)
	}
	return task.Item{
		ID:     problem.ID,
		Group:  problem.Difficulty,
		Labels: map[string]string{"platform": platformName(problem) + "-" + problem.ID},
		Prompt: llm.Prompt{Messages: []llm.Message{
			{Role: "system", Content: systemMessage},
			{Role: "user", Content: "### Question:\n" + problem.Statement + "\n\n### Format: " + format + answerCue},
		}},
		MaxTokens: 2000,
		Sampling:  llm.Sampling{Temperature: 0.2, TopP: 0.95},
	}
}

func fenced(code string) string { return "```python\n" + code + "\n```\n\n" }

// Probe returns plain text that ends where the first test's output begins, and that output. The text ends
// in a line break, so no space stands between it and the output's first token.
func (s *Set) Probe(item int) (prompt, expected string) {
	problem := s.problems[item]
	prompt = trim(problem.Statement) + "\n\n"
	if problem.Starter != "" {
		prompt += fenced(strings.TrimRightFunc(problem.Starter, isSpace))
	}
	return prompt + "Input:\n" + trim(problem.Example.Input) + "\n\nOutput:\n", trim(problem.Example.Output)
}
