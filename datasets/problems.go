package datasets

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/budget"
)

// Problem is a competition problem in the style of the AIME.
type Problem struct {
	// ID is the file's own name or number for the problem, or "". It need not be unique.
	ID string
	// Statement is the problem, without surrounding white space or a stock instruction to box the answer.
	Statement string
	// Solution is a worked solution, or "".
	Solution string
	// Answer is from 0 to 999.
	Answer int
}

// Column names, in order of preference. Beside a column that says it is the truth, "answer" may be a model's.
var (
	idColumns = []string{
		"id", "problem_id", "question_id", "problem_idx", "unique_id", "uid", "idx", "index", "problem_number",
	}
	statementColumns = []string{
		"problem", "question", "problem_statement", "statement", "problem_text", "question_text",
		"prompt", "query", "input", "messages", "conversations", "text",
	}
	answerColumns = []string{
		"expected_answer", "ground_truth", "ground_truth_answer", "gold", "gold_answer", "gt_answer", "correct_answer",
		"reference_answer", "final_answer", "answer", "answers", "gt", "target", "label",
	}
	solutionColumns = []string{"solution", "reference_solution", "worked_solution", "solutions"}

	problemLayout = rows.Layout{
		Needs: `columns "problem" and "answer"`,
		Fits: func(row rows.Row) bool {
			_, hasStatement := row.Search(statementColumns...)
			_, hasAnswer := row.Search(slices.Concat(answerColumns, solutionColumns)...)
			return hasStatement && hasAnswer
		},
	}
)

// ReadProblems reads rows that each have a problem and its answer, or the built-in problems for Sample.
// An answer may be written as 70, 70.0, "070", "70^\circ", "['70']" or "\boxed{70}"; one that is not an
// integer from 0 to 999 is an error.
func ReadProblems(path string) (problems []Problem, err error) {
	err = EachProblem(path, nil, func(problem Problem) { problems = append(problems, problem) })
	if err != nil {
		return nil, err
	}
	return problems, nil
}

// EachProblem is ReadProblems that holds one problem at a time.
//
// The type of memory is internal: it serves moeval's command. If it is nil, no row is passed over for its size.
func EachProblem(path string, memory *budget.Budget, visit func(Problem)) (err error) {
	var stream *rows.Stream
	if path == Sample {
		stream, err = openSample("problems", problemLayout)
	} else {
		stream, err = rows.OpenStream(path, problemLayout, memory)
	}
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	return eachProblem(stream, visit)
}

func eachProblem(stream *rows.Stream, visit func(Problem)) error {
	for row, err := range stream.All() {
		if err != nil {
			return err
		}
		problem, err := problemOf(row)
		if err != nil {
			return stream.At(row, err)
		}
		visit(problem)
	}
	return nil
}

func problemOf(row rows.Row) (problem Problem, err error) {
	id, found := row.Get(idColumns...)
	if !found {
		// Several nested objects may each have an id, and then none is the problem's.
		id, _ = row.Search(idColumns...)
		if id.Err != nil {
			id = rows.Cell{}
		}
	}
	problem.ID, err = id.Label()
	if err != nil {
		return Problem{}, err
	}
	statement, _ := row.Search(statementColumns...)
	problem.Statement, err = statementOf(statement)
	if err != nil {
		return Problem{}, err
	}
	solution, _ := row.Search(solutionColumns...)
	answer, found := row.Search(answerColumns...)
	if !found {
		answer = solution
	}
	problem.Answer, err = answerOf(answer)
	if err != nil {
		return Problem{}, err
	}
	problem.Solution, err = workedSolution(solution, problem.Answer)
	return problem, err
}

// workedSolution gives "" for a cell that only repeats the answer, and the first of several solutions.
func workedSolution(cell rows.Cell, answer int) (string, error) {
	if list, isList := cell.List(); isList {
		cell.Value = nil
		if len(list) > 0 {
			cell.Value = list[0]
		}
	}
	if bare, err := answerOf(cell); err == nil && bare != answer {
		return "", fmt.Errorf("the answer is %d but %q says %d; correct one", answer, cell.Column, bare)
	} else if err == nil {
		return "", nil
	}
	text, err := cell.Text()
	if strings.TrimSpace(text) == "" {
		return "", err
	}
	return text, err
}

// boxInstruction matches the sentences that evaluation harnesses add to a problem.
const boxInstruction = `(?:(?:please reason|let['’]s think|think|reason) step[ -]by[ -]step[,.]?\s+(?:and )?)?` +
	`(?:please |remember to )?(?:put|output|return|give|write|provide|present) ` +
	`(?:your|the) (?:final )?(?:answer|response) ` +
	`(?:within|in|inside) \$?\\+boxed ?\{+ ?\}+\$?\.?`

var (
	instructionAfter  = regexp.MustCompile(`(?i)([.?!$\])}\n])\s*` + boxInstruction + `$`)
	instructionBefore = regexp.MustCompile(`(?i)^` + boxInstruction + `[ \t\r]*\n`)
)

func statementOf(cell rows.Cell) (string, error) {
	text, err := cell.Text()
	if list, isList := cell.List(); isList && len(list) > 0 {
		text, err = userTurn(cell)
	}
	if err != nil {
		return "", err
	}
	text = instructionAfter.ReplaceAllString(strings.TrimSpace(text), "$1")
	text = strings.TrimSpace(instructionBefore.ReplaceAllString(text, ""))
	if text == "" {
		return "", fmt.Errorf("%q is empty; fill it in or remove the row", cell.Column)
	}
	return text, nil
}

// userTurn takes the problem from a prompt that is stored as a chat.
func userTurn(cell rows.Cell) (string, error) {
	messages, err := messagesOf(cell)
	if err != nil {
		return "", fmt.Errorf("%q: %w", cell.Column, err)
	}
	messages = slices.DeleteFunc(messages, func(message Message) bool { return message.Role != "user" })
	if len(messages) != 1 {
		return "", errors.New("the prompt must have exactly one user message, which holds the problem")
	}
	return messages[0].Content, nil
}
