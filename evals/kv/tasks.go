package kv

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	kvdoc "github.com/moeval/moeval/results/kv"
)

// Task is a kind of seeded problem.
type Task struct {
	Part, Name string // for --skip, and in the document
	// depths are taken in turn, and begin with those that a few instances should cover.
	depths []float64
	pose   func(random *rand.Rand) problem
}

// problem is the words of one instance.
type problem struct {
	fact        string
	distractors []string // like the fact, and of no use
	// The question ends the user's turn, and the cue begins the assistant's, so that a small model can answer too.
	question, cue, expected string
	grade                   func(answer string) (strict, lenient bool)
}

var olderHalf = []float64{0.3, 0.1, 0.4, 0.2, 0.5}

// Tasks lists them all.
var Tasks = []Task{
	{Instruction, kvdoc.Instruction, olderHalf, instruction},
	{Arithmetic, kvdoc.Arithmetic, olderHalf, arithmetic},
	{Passkey, kvdoc.Passkey, []float64{0.3, 0.7, 0.5, 0.1, 0.9, 0.4, 0.6, 0.2, 0.8}, passkey},
}

func instruction(random *rand.Rand) problem {
	statuses := []string{"READY", "CLOSED", "WAITING", "DONE", "ACTIVE", "PAUSED", "LATE", "OPEN"}
	colors := []string{"BLUE", "GREEN", "RED", "YELLOW", "ORANGE", "PURPLE", "BLACK", "WHITE"}
	s, c := random.Perm(len(statuses)), random.Perm(len(colors))
	status, color := statuses[s[0]], colors[c[0]]
	lines := fmt.Sprintf("STATUS: %s\nCOLOR: %s", status, color)
	loose := regexp.MustCompile(`(?is)\b` + status + `\b.*\b` + color + `\b`)
	return problem{
		fact:        "When asked for the report, write only these two lines:\n" + lines,
		distractors: []string{fmt.Sprintf("A %s sign said %s.", strings.ToLower(colors[c[1]]), statuses[s[1]])},
		question:    "Write the report.", cue: "STATUS:", expected: lines,
		grade: func(answer string) (strict, lenient bool) {
			written := strings.Split(strings.TrimSpace("STATUS: "+strings.TrimSpace(answer)), "\n")
			for index := range written {
				written[index] = strings.TrimSpace(written[index])
			}
			return strings.Join(written, "\n") == lines, loose.MatchString(answer)
		},
	}
}

func arithmetic(random *rand.Rand) problem {
	first, second := 11+random.IntN(39), 2+random.IntN(8)
	sum := strconv.Itoa(first + second)
	return problem{
		fact:        fmt.Sprintf("Mara has %d coins and wins %d more coins.", first, second),
		distractors: []string{fmt.Sprintf("Tom has %d stamps.", 60+random.IntN(40))},
		question:    "How many coins has Mara now?", cue: "Mara now has", expected: sum,
		grade: numberGrader(sum, "coins"),
	}
}

func passkey(random *rand.Rand) problem {
	// The three numbers differ in their first digits.
	leads := random.Perm(9)
	number := func(index int) string { return fmt.Sprintf("%d%04d", 1+leads[index], random.IntN(10000)) }
	key := number(0)
	return problem{
		fact: fmt.Sprintf("The pass key is the number %s. Remember it.", key),
		distractors: []string{
			"The bus ticket is the number " + number(1) + ".", "The invoice is the number " + number(2) + ".",
		},
		question: "What is the pass key?", cue: "The pass key is the number", expected: key,
		grade: numberGrader(key, ""),
	}
}

var numbers = regexp.MustCompile(`-?\d+(?:[.,]\d+)*`)

// numberGrader strictly wants the number alone, with or without its unit, and leniently finds it among others.
func numberGrader(expected, unit string) func(string) (strict, lenient bool) {
	return func(answer string) (strict, lenient bool) {
		matches := func(found string) bool { return strings.ReplaceAll(found, ",", "") == expected }
		bare := strings.Trim(strings.Replace(answer, unit, "", 1), " \t\r\n.:*\"'`")
		return matches(bare), slices.ContainsFunc(numbers.FindAllString(answer, -1), matches)
	}
}

// TaskTokens is the most that an answer to a task may take.
const TaskTokens = 48

// Instance returns a task's prompt of exactly context tokens. Its facts and its depth do not depend on the context.
func (m *PromptMaker) Instance(t Task, index, context int) (Prompt, error) {
	random := m.random(t.Name, index)
	p, depth := t.pose(random), t.depths[index%len(t.depths)]
	insertions := []insertion{{depth, m.encode("\n" + p.fact + "\n")}}
	for _, text := range p.distractors {
		insertions = append(insertions, insertion{0.1 + 0.8*random.Float64(), m.encode(m.space + text)})
	}
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.depth, b.depth) })
	question := slices.Concat(m.encode("\n\n"+p.question), m.closing, m.encode(p.cue))
	fixed := len(m.opening) + len(question)
	for _, inserted := range insertions {
		fixed += len(inserted.tokens)
	}
	if fixed > context {
		return Prompt{}, fmt.Errorf("%w for %s, which takes %d tokens without any filler", ErrTooShort, t.Name, fixed)
	}
	const spare = 8 // tokens, for an answer that is wordier than the expected one
	return Prompt{
		ID:       fmt.Sprintf("%s-%d", t.Part, index),
		Tokens:   slices.Concat(m.opening, m.filler(random, context-fixed, insertions...), question),
		Question: len(question), MaxTokens: min(len(m.encode(p.expected))+spare, TaskTokens), Group: t.Name,
		Expected: []string{p.expected}, Depth: depth,
		Grade: func(answer string) (strict, lenient float64) {
			exactly, roughly := p.grade(answer)
			if exactly {
				strict = 1
			}
			if roughly {
				lenient = 1
			}
			return strict, lenient
		},
	}, m.Err
}
