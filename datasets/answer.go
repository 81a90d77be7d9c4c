package datasets

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
)

const maxAnswer = 999

var (
	// answerWrappers are what may stand before and after an answer without changing it.
	answerWrappers = [][2]string{
		{"[", "]"}, {"'", "'"}, {`"`, `"`}, {`="`, `"`}, {"'", ""}, // printed lists, and spreadsheets' marks for text
		{"$", "$"}, {`\(`, `\)`}, {`\[`, `\]`}, {"{", "}"},
		{`\boxed{`, "}"}, {`\\boxed{`, "}"}, {`\fbox{`, "}"}, {`\text{`, "}"}, {`\textbf{`, "}"}, {`\mathbf{`, "}"},
		{"", `^\circ`}, {"", `^{\circ}`}, {"", "°"}, {"", "."},
	}
	// Exactly three zeros after a point may be thousands, so they are not taken for decimals.
	numberPattern = regexp.MustCompile(`^\+?(\d+(\.0{1,2}|\.0{4,})?|\d(\.\d+)?[eE]\+\d+)$`)
	// A decimal comma counts only in a bare cell: inside brackets it separates a list.
	decimalComma = regexp.MustCompile(`^\s*(\d+),00?\s*$`)
)

func answerOf(cell rows.Cell) (int, error) {
	if cell.Err != nil {
		return 0, cell.Err
	}
	value := cell.Value
	if list, isList := value.([]any); isList && len(list) == 1 {
		value = list[0]
	}
	number := math.NaN()
	switch value := value.(type) {
	case json.Number:
		if parsed, err := value.Float64(); err == nil {
			number = parsed
		}
	case string:
		if bare := unwrapAnswer(decimalComma.ReplaceAllString(value, "$1")); numberPattern.MatchString(bare) {
			number, _ = strconv.ParseFloat(bare, 64) // too large a number gives infinity
		}
	}
	if number < 0 || number > maxAnswer || number != math.Trunc(number) {
		return 0, fmt.Errorf("%q is %s, not an integer from 0 to %d; correct it or remove the row",
			cell.Column, rows.Show(cell.Value), maxAnswer)
	}
	return int(number), nil
}

func unwrapAnswer(text string) string {
	for before := ""; text != before; {
		before = text
		for _, wrapper := range answerWrappers {
			inner, opens := strings.CutPrefix(strings.TrimSpace(text), wrapper[0])
			if inner, closes := strings.CutSuffix(inner, wrapper[1]); opens && closes {
				text = inner
				break
			}
		}
	}
	return strings.TrimSpace(text)
}
