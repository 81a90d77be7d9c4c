package respond

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/results"
)

// Problem is what the data says of a problem. Answers and Statement may be empty, and are then not checked.
type Problem struct {
	ID        string
	Answers   []string // those that count as right
	Statement string
}

// Claim is what a row of responses says of its own problem. Each part may be empty.
type Claim struct {
	Answers   []string
	Statement string

	answerColumn, statementColumn string
	isPrompt                      bool // the statement may be only the name of a way to prompt
}

// Column names, in order of preference. Beside a column that says it is the truth, "answer" may be a model's.
var (
	answerColumns = []string{
		"gold", "expected_answer", "ground_truth", "ground_truth_answer", "gold_answer", "gt_answer", "correct_answer",
		"reference_answer", "gt", "target", "answers", "answer",
	}
	statementColumns = []string{
		"problem", "question", "question_content", "problem_statement", "statement", "problem_text", "question_text",
	}
	promptColumns = []string{"input", "prompt", "query"}
)

func claimOf(row rows.Row, benchmark string) (claim Claim, err error) {
	statement, found := row.Search(statementColumns...)
	if !found {
		statement, _ = row.Get(promptColumns...)
		_, hasInput := row.Get("input") // which is LongBench's name for the question
		claim.isPrompt = !hasInput || benchmark != results.LongBench
	}
	// A number there is the problem's number.
	if text, isText := statement.Parsed().(string); isText && !wholeNumber.MatchString(strings.TrimSpace(text)) {
		claim.Statement, claim.statementColumn = text, statement.Column
	}
	answer, _ := row.Search(answerColumns...)
	if benchmark == results.LiveCodeBench { // whose problems have tests, and no answer
		return claim, statement.Err
	}
	values, isList := answer.List()
	if !isList {
		values = []any{answer.Value}
	}
	for _, value := range values {
		text, _ := rows.Cell{Value: value}.Text() // what is no text, such as a verdict, is no answer
		if benchmark == results.AIME2025 {
			text = integerIn(text)
		}
		text = strings.TrimSpace(text)
		if text != "" {
			claim.Answers, claim.answerColumn = append(claim.Answers, text), answer.Column
		}
	}
	return claim, cmp.Or(answer.Err, statement.Err)
}

// dressedInteger matches such as "070", "70.0", "$70^\circ$" and "\boxed{70}".
var dressedInteger = regexp.MustCompile(`^[^\d-]*(\d+)(?:[.,]0+)?\D*$`)

// integerIn spells an integer answer plainly. It gives "" for a table's words for no value, and any other text
// as it is.
func integerIn(text string) string {
	text = strings.TrimSpace(text)
	if slices.Contains([]string{"nan", "none", "null", "n/a", "na"}, strings.ToLower(text)) {
		return ""
	}
	if value, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	if match := dressedInteger.FindStringSubmatch(text); match != nil {
		return number(match[1])
	}
	return text
}

// Check says how the claim contradicts a problem of the data, if it does.
func (c Claim) Check(problem Problem) error {
	const advice = "give the --data that the responses answer, or remove that column"
	if !c.SharesAnswers(problem) {
		return fmt.Errorf("its %s is %s, but problem %q of the data has %s: %s",
			c.answerColumn, showAnswers(c.Answers), problem.ID, showAnswers(problem.Answers), advice)
	}
	own, wanted := strings.TrimSpace(c.Statement), strings.TrimSpace(problem.Statement)
	if own == "" || wanted == "" || c.isPrompt && 2*len(own) < len(wanted) || sameStatement(own, wanted) {
		return nil
	}
	return fmt.Errorf("its %s is %s, but problem %q of the data is %s: %s",
		c.statementColumn, rows.Show(own), problem.ID, rows.Show(wanted), advice)
}

// SharesAnswers reports whether every answer of the claim is one of the problem's.
func (c Claim) SharesAnswers(problem Problem) bool {
	return len(problem.Answers) == 0 || !slices.ContainsFunc(c.Answers, func(own string) bool {
		return !slices.ContainsFunc(problem.Answers, func(right string) bool {
			return strings.EqualFold(number(own), number(right))
		})
	})
}

func showAnswers(answers []string) string {
	if len(answers) == 1 && wholeNumber.MatchString(answers[0]) {
		return answers[0]
	}
	return rows.Show(answers)
}

// Claims reads only what the rows say of their problems, for a file whose responses have a reader of their own.
// Rows without an id are passed over.
func Claims(file *rows.File, benchmark string) (claims []SavedResponse, err error) {
	layout := rows.Layout{Fits: func(row rows.Row) bool {
		_, hasID := row.Get(ownIDColumns...)
		return hasID
	}}
	if !file.Holds(layout) {
		return nil, nil
	}
	all, err := file.Rows(layout)
	if err != nil {
		return nil, err
	}
	for _, row := range all {
		response := SavedResponse{Blame: func(err error) error { return file.At(row, err) }}
		id, _ := row.Get(ownIDColumns...)
		response.ID, err = id.Label()
		if err != nil {
			return nil, response.Blame(err)
		}
		response.Claim, err = claimOf(row, benchmark)
		if err != nil {
			return nil, response.Blame(err)
		}
		if response.ID != "" {
			claims = append(claims, response)
		}
	}
	return claims, nil
}

// ownIDColumns are those of the benchmarks' own output files.
var ownIDColumns = []string{"question_id", "_id", "id"}

var (
	// markup is what copies of one problem differ in: diagrams' code, images, and LaTeX's commands.
	markup = regexp.MustCompile(`(?s)\[asy\].*?\[/asy\]|\\begin\{tikzpicture\}.*?\\end\{tikzpicture\}|` +
		`!\[[^\]]*\]\([^)]*\)|\\[A-Za-z]+`)
	// A term is a number, a Chinese character, a word, or a sign of arithmetic.
	termPattern = regexp.MustCompile(`\d+|\p{Han}|[^\P{L}\p{Han}]+|[-+*/^=<>]`)
)

func terms(text string) []string {
	return termPattern.FindAllString(strings.ToLower(markup.ReplaceAllString(text, " ")), -1)
}

// sameStatement reports whether a row's text can be the data's problem: that problem within a prompt, or another
// copy of it. Published copies of one problem differ in their markup and in a few words, but not in their numbers.
func sameStatement(own, wanted string) bool {
	const (
		fewTerms    = 15 // in a shorter problem, every term counts
		leastShared = 0.8
		sureBytes   = 40
	)
	if len(wanted) > sureBytes && strings.Contains(own, wanted) { // which spares cutting a long prompt into terms
		return true
	}
	longer, shorter := terms(own), terms(wanted)
	joined := func(terms []string) string { return " " + strings.Join(terms, " ") + " " }
	if len(shorter) == 0 || strings.Contains(joined(longer), joined(shorter)) {
		return true
	}
	if len(longer) < len(shorter) {
		longer, shorter = shorter, longer
	}
	if len(shorter) < fewTerms {
		return false
	}
	available, shared := map[string]int{}, 0
	for _, term := range longer {
		available[term]++
	}
	otherNumber := slices.ContainsFunc(shorter, func(term string) bool {
		return wholeNumber.MatchString(term) && available[term] == 0
	})
	for _, term := range shorter {
		if available[term] > 0 {
			available[term]--
			shared++
		}
	}
	return !otherNumber && float64(shared) >= leastShared*float64(len(shorter))
}
