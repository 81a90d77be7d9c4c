package summary

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results"
)

// WriteRanking lists several coders of one run in a table, the closest to the ref first.
func WriteRanking(w io.Writer, folders []results.Folder, options Options) error {
	if len(folders) == 0 || slices.ContainsFunc(folders, func(f results.Folder) bool { return len(f.Document.Blocks()) == 0 }) {
		return errNoBlock
	}
	blockOf := func(f results.Folder) *results.Block { return f.Document.Blocks()[0] }
	ranked := slices.Clone(folders)
	slices.SortStableFunc(ranked, func(a, b results.Folder) int { return cmp.Compare(blockOf(a).MeanKLD, blockOf(b).MeanKLD) })
	first, shared := ranked[0].Document, blockOf(ranked[0])

	p := &page{colour: options.Colour}
	p.facts(model("ref", first.BaseModel, first.BaseModelBytes, first.BaseModelBitsPerWeight), data(shared), method(ranked[0], shared))
	p.heading("Coders", "the closest to the ref first; "+intervalNote(shared))
	rows := [][]string{p.header("", "", "size", "bits", "mean KLD", "", "top-1 %", "Δ ppl", "")}
	if shared.AIME != nil {
		rows[0][8] = p.dim("probe")
	}
	for i, folder := range ranked {
		block := blockOf(folder)
		var bits, probe string
		if folder.Document.ModelBitsPerWeight > 0 {
			bits = fmt.Sprintf("%.2f", folder.Document.ModelBitsPerWeight)
		}
		if block.AIME != nil {
			probe = fmt.Sprintf("%d/%d", block.AIME.CorrectCoder, block.AIME.Problems)
		}
		rows = append(rows, []string{
			strconv.Itoa(i + 1), "", size(folder.Document.ModelBytes), bits, p.bold(three(block.MeanKLD)),
			p.dim(span(block.MeanKLDCI, three)), percent(block.Top1), signed(block.Overall.Delta), probe,
		})
	}
	// The names get the room that the figures leave. A longer one has a line of its own.
	const align = "rlrrrlrrr"
	var trial page
	trial.table(align, rows...)
	room := columns - 2 - trial.widest()
	named := rows[:1:1]
	for i, folder := range ranked {
		row, name := rows[i+1], keepEnd(folder.Document.Model, columns-8)
		if cells(name) > room {
			named = append(named, []string{row[0], name})
			row[0], name = "", ""
		}
		row[1] = name
		named = append(named, row)
	}
	p.table(align, named...)

	p.line("")
	p.line("  The ref's perplexity is " + five(shared.Overall.Ref) + ".")
	if shared.AIME != nil {
		p.line(fmt.Sprintf("  Its probe is %d/%d: %s.", shared.AIME.CorrectRef, shared.AIME.Problems, probeNote))
	}
	p.saved(options.Path, "a folder for each coder")
	_, err := io.WriteString(w, p.String())
	return err
}
