package prune

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // for the built-in tasks
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
)

// This file is a few short tasks with mechanical checks, which show whether a model still writes sense.

// NoRubric is the name under which LoadRubric gives no rubric.
const NoRubric = "none"

// builtInVersion must change with the built-in tasks, since their results are compared across runs.
const builtInVersion = "moeval-1"

const usualMaxTokens = 128

//go:embed tasks.jsonl
var builtIn []byte

// Rubric is a list of tasks. Two with the same Version have the same tasks.
type Rubric struct {
	Version string
	Tasks   []RubricTask
}

// RubricTask is a prompt and what its answer must be.
type RubricTask struct {
	ID, Prompt string
	MaxTokens  int

	// At least one of match, contains and value is set.
	match, reject *regexp.Regexp
	contains      string
	value         *any // what the answer, as JSON, must equal
}

var layout = rows.Layout{Needs: `a column "prompt"`, Fits: func(row rows.Row) bool {
	_, found := row.Get("prompt")
	return found
}}

// LoadRubric reads a file of tasks. The name "" gives the built-in ones, and NoRubric gives nil.
func LoadRubric(name string) (*Rubric, error) {
	if name == NoRubric {
		return nil, nil
	}
	file, err := rows.Read("the built-in rubric.jsonl", bytes.NewReader(builtIn))
	if name != "" {
		file, err = rows.Open(name)
	}
	if err != nil {
		return nil, err
	}
	list, err := file.Rows(layout)
	if err != nil {
		return nil, err
	}
	r, digest := &Rubric{Version: builtInVersion}, sha256.New()
	used := map[string]bool{}
	for index, row := range list {
		task, err := readTask(row, index)
		if err == nil && used[task.ID] {
			err = fmt.Errorf("the id %q is used twice", task.ID)
		}
		if err != nil {
			return nil, file.At(row, err)
		}
		r.Tasks, used[task.ID] = append(r.Tasks, task), true
		value, _ := json.Marshal(task.value) // it came from JSON
		fmt.Fprintf(digest, "%q %d %v %v %q %s\n",
			task.Prompt, task.MaxTokens, task.match, task.reject, task.contains, value)
	}
	if name != "" {
		r.Version = fmt.Sprintf("file-%x", digest.Sum(nil)[:6])
	}
	return r, nil
}

func readTask(row rows.Row, index int) (task RubricTask, err error) {
	text := func(column string) string {
		cell, _ := row.Get(column)
		own, failure := cell.Text()
		err = cmp.Or(err, failure)
		return own
	}
	pattern := func(column string) *regexp.Regexp {
		if text(column) == "" {
			return nil
		}
		compiled, failure := regexp.Compile(text(column))
		if failure != nil {
			err = cmp.Or(err, fmt.Errorf("%q is no regular expression in Go's syntax: %w", column, failure))
		}
		return compiled
	}
	cell, _ := row.Get("id")
	id, err := cell.Label()
	task = RubricTask{
		ID: cmp.Or(id, strconv.Itoa(index+1)), Prompt: text("prompt"), MaxTokens: usualMaxTokens,
		match: pattern("match"), reject: pattern("reject"), contains: text("contains"),
	}
	if limit := strings.TrimSpace(text("max_tokens")); limit != "" {
		task.MaxTokens, _ = strconv.Atoi(strings.TrimSuffix(limit, ".0"))
		if task.MaxTokens < 1 {
			err = cmp.Or(err, fmt.Errorf(`"max_tokens" must be a whole number above 0, not %q`, limit))
		}
	}
	if cell, _ := row.Get("json"); cell.Value != nil && cell.Value != "" {
		value := cell.Parsed()
		encoded, _ := json.Marshal(value) // it came from JSON
		if own, isText := value.(string); isText {
			encoded = []byte(own) // as a table holds it
		}
		task.value = new(any)
		if json.Unmarshal(encoded, task.value) != nil {
			err = cmp.Or(err, errors.New(`"json" holds no JSON`))
		}
	}
	switch {
	case err != nil:
	case strings.TrimSpace(task.Prompt) == "":
		err = errors.New(`"prompt" is empty`)
	case task.match == nil && task.contains == "" && task.value == nil:
		err = errors.New(`any answer would pass: give "contains", "match" or "json"`)
	}
	return task, err
}

// Requests asks for a greedy response to each task, without thinking where the template allows that. A maxTokens
// of 0 leaves each task its own limit.
func (r *Rubric) Requests(tokenizer llm.Tokenizer, maxTokens int) (requests []llm.Request, err error) {
	for _, task := range r.Tasks {
		request := llm.Request{MaxTokens: cmp.Or(maxTokens, task.MaxTokens)}
		if tokenizer.HasChatTemplate() {
			request.Messages, request.Thinking = []llm.Message{{Role: "user", Content: task.Prompt}}, new(false)
		} else { // a base model would go on to further questions
			request.Text, request.Stop = "Question: "+task.Prompt+"\nAnswer:", []string{"\nQuestion:"}
		}
		request.Tokens, err = tokenizer.EncodePrompt(request.Prompt)
		if err != nil {
			return nil, fmt.Errorf("the rubric's task %s: %w", task.ID, err)
		}
		requests = append(requests, request)
	}
	return requests, nil
}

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
