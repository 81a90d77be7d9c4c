// Package gate evaluates conditions such as "mean_kld>0.05" on a result.
package gate

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Gate is a condition under which a run fails.
type Gate struct {
	text, key, operator string
	limit               float64
}

var syntax = regexp.MustCompile(`^\s*([^<>=!]*[^<>=!\s])\s*(>=|<=|==|!=|>|<)\s*([^<>=!\s]+)\s*$`)

// Parse reads KEY OPERATOR NUMBER. The key is one of the document or of each of its Scoped parts that has it, or a
// dotted path such as checkpoint_layers.3.state_cos or groups.easy.delta_score, in which * stands for every item of a
// list.
func Parse(text string) (Gate, error) {
	parts := syntax.FindStringSubmatch(text)
	if parts == nil {
		return Gate{}, fmt.Errorf("--fail-if %q is not a key, one of > >= < <= == != and a number: "+
			"write it in quotes, like 'mean_kld>0.05'", text)
	}
	limit, err := strconv.ParseFloat(parts[3], 64)
	if err != nil || math.IsNaN(limit) || math.IsInf(limit, 0) {
		return Gate{}, fmt.Errorf("--fail-if %q: %q is not a plain number such as 0.05 or 95", text, parts[3])
	}
	return Gate{text: strings.TrimSpace(text), key: parts[1], operator: parts[2], limit: limit}, nil
}

// Evaluate returns a sentence that says why the run fails, or "" if the condition does not hold. If the
// key names several numbers, one is enough to fail. The document is anything that can be written as JSON,
// and may be an outline, to see that the key names a number.
func (g Gate) Evaluate(document any) (failure string, err error) {
	entries, err := flatten(document)
	var found []entry
	if err == nil {
		found, err = find(entries, g.key)
	}
	if err != nil {
		return "", fmt.Errorf("--fail-if '%s': %w", g.text, err)
	}
	for _, entry := range found {
		number, numeric := entry.value.(json.Number)
		if !numeric {
			return "", fmt.Errorf("--fail-if '%s': %s", g.text, whyNoNumber(entry, entries))
		}
		value, err := number.Float64()
		if err != nil {
			return "", fmt.Errorf("--fail-if '%s': %w", g.text, err)
		}
		if failure == "" && g.holds(value) {
			failure = fmt.Sprintf("--fail-if '%s' holds: %s is %s", g.text, entry.label, g.show(value))
		}
	}
	return failure, nil
}

// holds reports whether a value of the key fails the run.
func (g Gate) holds(value float64) bool {
	switch g.operator {
	case ">":
		return value > g.limit
	case ">=":
		return value >= g.limit
	case "<":
		return value < g.limit
	case "<=":
		return value <= g.limit
	case "==":
		return value == g.limit
	}
	return value != g.limit
}

// show rounds a value, unless that would hide why the condition holds.
func (g Gate) show(value float64) string {
	text := strconv.FormatFloat(value, 'g', 6, 64)
	if rounded, _ := strconv.ParseFloat(text, 64); !g.holds(rounded) || value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return text
}
