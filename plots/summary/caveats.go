package summary

import (
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results"
)

// caveats ends a summary, where they stay in sight.
func (p *sheet) caveats(caveats []string) {
	if len(caveats) == 0 {
		return
	}
	p.heading("Caveats", "")
	for _, text := range caveats {
		p.paragraph("  ", p.alert, text)
	}
}

func caveatsOfCoders(folders []results.Folder) []string {
	var lists []caveat.List
	for _, folder := range folders {
		lists = append(lists, caveat.List{Name: folder.Document.Model, Caveats: folder.Document.Caveats})
	}
	return caveat.Join(lists)
}
