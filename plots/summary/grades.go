package summary

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
)

const mostReasons = 8

// WriteGrades summarises the grading of saved responses: the score, and how often each verdict was given.
func WriteGrades(w io.Writer, grades results.Grades, options Options) error {
	counts, failed := map[string]int{}, 0
	for _, sample := range grades.Samples {
		if sample.Score == nil {
			failed++
			continue
		}
		reason, _, _ := strings.Cut(sample.Reason, ":") // details follow the colon
		counts[reason]++
	}
	p := &sheet{colour: options.Colour}
	p.line(fmt.Sprintf("%s  %s  %s", p.bold(keepStart(grades.Task, 40)), p.bold(fmt.Sprintf("%.2f", grades.Score)),
		p.dim("out of 100, on "+count(len(grades.Samples)-failed, "response"))))
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(grades.Parts)) {
		rows = append(rows, []string{keepStart(name, 60), fmt.Sprintf("%.2f", grades.Parts[name])})
	}
	p.table("lr", rows...)

	p.heading("Verdicts", "--json lists each")
	reasons := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(reasons, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	rows = nil
	others := 0
	for i, reason := range reasons {
		if i < mostReasons {
			rows = append(rows, []string{thousands(counts[reason]), keepStart(reason, 70)})
		} else {
			others += counts[reason]
		}
	}
	if others > 0 {
		rows = append(rows, []string{thousands(others), p.dim("others")})
	}
	if failed > 0 {
		rows = append(rows, []string{thousands(failed), p.alert("FAILED requests, which are in no score")})
	}
	p.table("rl", rows...)
	p.caveats(grades.Caveats)
	_, err := io.WriteString(w, p.String())
	return err
}
