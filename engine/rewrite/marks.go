package rewrite

import (
	"bytes"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/container"
)

// This file makes a checkpoint's names, metadata and model card say that it is pruned.

// marked gives a name that has no ending the record's mark.
func (p *planner) marked(stem string) string {
	switch {
	case p.record == nil:
		return stem
	case p.earlier != nil && strings.Contains(stem, p.earlier.mark()):
		return strings.Replace(stem, p.earlier.mark(), p.record.mark(), 1)
	case p.Naming.Marked == nil:
		return stem + "-" + p.record.mark()
	}
	return p.Naming.Marked(stem, p.record.mark())
}

func (p *planner) markedFile(name string) string {
	folder, base := path.Split(name)
	stem, ending := container.CutGGUFEnding(base)
	return folder + p.marked(stem) + ending
}

// text returns a value of the source's GGUF metadata, or "".
func (p *planner) text(key string) string {
	text, _ := p.Set.Metadata[key].(string)
	return text
}

// namesTheModel finds the shards that repeat the first one's metadata.
func namesTheModel(entry container.Entry) bool { return entry.Key == "general.name" }

// described returns a GGUF file's metadata as the pruned model's.
func (p *planner) described(entries []container.Entry) []container.Entry {
	find := func(key string) int {
		return slices.IndexFunc(entries, func(entry container.Entry) bool { return entry.Key == key })
	}
	entry := func(key string) *container.Entry {
		if find(key) < 0 {
			entries = append(entries, container.Entry{Key: key})
		}
		return &entries[find(key)]
	}
	// These identify the source.
	for _, key := range []string{"uuid", "doi", "url", "repo_url"} {
		if at := find("general." + key); at >= 0 && find("general.source."+key) < 0 {
			entries[at].Key = "general.source." + key
		} else if at >= 0 {
			entries = slices.Delete(entries, at, at+1)
		}
	}
	name, description := p.text("general.name"), p.text("general.description")
	if p.earlier != nil {
		name = strings.TrimSpace(strings.TrimSuffix(name, p.earlier.mark()))
		description = strings.TrimSpace(strings.TrimPrefix(description, p.earlier.description()))
	}
	// The old name stays whole, since llama.cpp sets up some tokenizers by words in it.
	entry("general.name").SetText(strings.TrimSpace(name + " " + p.record.mark()))
	entry("general.description").SetText(strings.TrimSpace(p.record.description() + " " + description))
	if tags, _ := p.Set.Metadata["general.tags"].([]string); !slices.Contains(tags, "pruned") {
		entry("general.tags").SetTexts(append(slices.Clone(tags), "pruned"))
	}
	if label := p.text("general.size_label"); label != "" {
		entry("general.size_label").SetText(resized(label, p.before, p.after, p.weights()))
	}
	entry(recordKey).SetText(p.record.compact())
	return entries
}

func (r *record) description() string {
	return fmt.Sprintf("Pruned: it keeps %s, chosen by %s.", r.share(r.Source), r.criteria())
}

// weights counts those that stay.
func (p *planner) weights() (count float64) {
	for _, tensors := range p.tensors {
		for _, t := range tensors {
			own := 1.0
			for _, size := range t.shape {
				own *= float64(size)
			}
			count += own
		}
	}
	return count
}

const weightUnits = "KMBT"

var weightCount = regexp.MustCompile(`^(\d+(?:\.\d+)?)([` + weightUnits + `])$`)

// resized updates a size label. One that counts experts, as 8x7B and 17B-16E do, gets their new number. In any other,
// such as 30B-A3B or 1B-7B, the largest plain size is that of the whole model.
func resized(label string, before, after int, weights float64) string {
	parts := strings.Split(label, "-")
	largest, most := -1, 0.0
	for index, part := range parts {
		rest, counted := strings.CutPrefix(part, strconv.Itoa(before))
		if counted && (rest == "E" || strings.HasPrefix(rest, "x")) {
			parts[index] = strconv.Itoa(after) + rest
			return strings.Join(parts, "-")
		}
		if groups := weightCount.FindStringSubmatch(strings.ToUpper(part)); groups != nil {
			size, _ := strconv.ParseFloat(groups[1], 64) // the pattern admits only numbers
			size *= math.Pow(1000, float64(strings.Index(weightUnits, groups[2])))
			if size > most {
				largest, most = index, size
			}
		}
	}
	if largest >= 0 {
		parts[largest] = roundedCount(weights)
	}
	return strings.Join(parts, "-")
}

// roundedCount has at least two digits, as in 1.0B and 23B.
func roundedCount(weights float64) string {
	size, units := weights/1000, weightUnits
	for size >= 999.5 && len(units) > 1 {
		size, units = size/1000, units[1:]
	}
	if size < 9.95 {
		return fmt.Sprintf("%.1f%c", size, units[0])
	}
	return fmt.Sprintf("%.0f%c", size, units[0])
}

// frontMatter is the YAML with which a model card begins. It matches an empty text if there is none.
var frontMatter = regexp.MustCompile(`(?s)^\x{FEFF}?(?:---[ \t]*\r?\n(?:.*?\n)??---[ \t]*(?:\r?\n|$))?`)

// withNotice heads the source's model card, whose figures would otherwise pass for the pruned model's.
func (p *planner) withNotice(card []byte) []byte {
	if p.earlier != nil {
		card = bytes.Replace(card, p.earlier.notice(), nil, 1)
	}
	at := len(frontMatter.Find(card))
	return slices.Concat(card[:at], p.record.notice(), card[at:])
}

func (r *record) notice() []byte {
	code := func(text string) string {
		return "`" + strings.Join(strings.Fields(strings.ReplaceAll(text, "`", "'")), " ") + "`"
	}
	return fmt.Appendf(nil, "\n> **This model is pruned.** It keeps %s, chosen by %s; %s lists them. "+
		"The text below, with its figures, is about the model that it was pruned from.\n\n",
		r.share(code(r.Source)), r.criteria(), code(recordName))
}
