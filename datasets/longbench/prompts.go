package longbench

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/hub"
)

// templateFile is a file of templates: JSON with one for each task of v1, or the text of v2's.
type templateFile struct {
	name string
	// folders are where it may be, from a checkout of the benchmark or a folder in one.
	folders []string
	pin     hub.Pin
}

const repositoryFiles = "https://raw.githubusercontent.com/THUDM/LongBench/2e00731f8d0bff23dc4325161044d0ed8af94c1e/"

var (
	v1Templates = templateFile{
		name:    "dataset2prompt.json",
		folders: []string{".", "config", "LongBench/config", "../config", "../LongBench/config"},
		pin: hub.Pin{
			Address: repositoryFiles + "LongBench/config/dataset2prompt.json",
			SHA256:  "56d22ad4f382169c2b8a11ff4c982a4a1bea096c8152b0f0b85b64686b157c30", Size: 5437,
		},
	}
	v2Template = templateFile{
		name:    "0shot.txt",
		folders: []string{".", "prompts", "v2", "../prompts", "../v2", "../../prompts"},
		pin: hub.Pin{
			Address: repositoryFiles + "prompts/0shot.txt",
			SHA256:  "68a162252bc9ff71d5d7abca3d69bb31aac3c35f832d657a2866f2018b8a6950", Size: 262,
		},
	}
)

// Prompt is a filled template, whose context may lie on the disk.
type Prompt struct {
	around  []string // the texts before, between and after the places of the context
	context rows.Text
	trimmed bool // the context loses the white space at its ends
}

// Size is at least the number of its bytes.
func (p Prompt) Size() (size int64) {
	for index, text := range p.around {
		size += int64(len(text)) + int64(min(index, 1))*p.context.Size()
	}
	return size
}

// Load returns all of it.
func (p Prompt) Load() (string, error) { return rows.Join(p.Pieces(), p.Size()) }

// Pieces reads it.
func (p Prompt) Pieces() rows.Pieces {
	context := p.context.Pieces()
	if p.trimmed {
		context = rows.Trimmed(context)
	}
	return func(yield func(string, error) bool) {
		for index, text := range p.around {
			if !yield(text, nil) || index == len(p.around)-1 {
				return
			}
			for piece, err := range context {
				if !yield(piece, err) || err != nil {
					return
				}
			}
		}
	}
}

// Prompts fills each row's template. The official templates are taken from a local folder, or if that is "",
// downloaded; only those that are needed are read.
func Prompts(ctx context.Context, client *hub.Client, folder string, all []*Row) ([]Prompt, error) {
	type key struct {
		task   string
		sample bool
	}
	templates, prompts := map[key]string{}, make([]Prompt, len(all))
	for i, row := range all {
		k := key{row.Task.Base(), row.sample}
		var err error
		if _, known := templates[k]; !known {
			templates[k], err = templateFor(ctx, client, folder, row)
			if err != nil {
				return nil, err
			}
		}
		prompts[i], err = row.fill(templates[k])
		if err != nil {
			return nil, fmt.Errorf("%s: the row %s %w", row.file, row.ID, err)
		}
	}
	return prompts, nil
}

func templateFor(ctx context.Context, client *hub.Client, folder string, row *Row) (string, error) {
	source, placeholders := v1Templates, []string{"{context}"}
	if row.Task.Edition == V2 {
		source, placeholders = v2Template, []string{"$DOC$", "$Q$", "$C_A$", "$C_B$", "$C_C$", "$C_D$"}
	}
	file, err := source.open(ctx, client, folder, row.sample)
	if err != nil {
		return "", err
	}
	layout := rows.Layout{
		Fits:  func(values rows.Row) bool { return values.Has(row.Task.Base()) },
		Needs: fmt.Sprintf("a template for %q", row.Task.Base()),
	}
	template, isText := file.PlainText(layout)
	if !isText {
		found, err := file.Rows(layout)
		if err != nil {
			return "", err
		}
		template = fieldsOf(found[0]).Text(row.Task.Base())
	}
	for _, placeholder := range placeholders {
		if !strings.Contains(template, placeholder) {
			return "", fmt.Errorf("%s: the template of %s has no %s; mend it, or leave out --prompts",
				file.Name, row.Task.Base(), placeholder)
		}
	}
	return template, nil
}

func (t templateFile) open(ctx context.Context, client *hub.Client, folder string, sample bool) (*rows.File, error) {
	switch {
	case sample:
		content, err := samples.ReadFile("samples/templates.json")
		if err != nil {
			return nil, err
		}
		return rows.Read("templates.json", bytes.NewReader(content))
	case folder == "":
		content, err := client.Pinned(ctx, t.pin)
		if err != nil {
			return nil, fmt.Errorf("cannot download LongBench's prompt templates: "+
				"%w\nGive a checkout of github.com/THUDM/LongBench with --prompts DIR, or use --data sample", err)
		}
		return rows.Read(t.name, bytes.NewReader(content))
	}
	information, err := os.Stat(folder)
	if err != nil {
		return nil, fmt.Errorf("--prompts: %w; check the path", err)
	}
	if !information.IsDir() && filepath.Ext(folder) == filepath.Ext(t.name) {
		return rows.Open(folder)
	}
	for _, inner := range t.folders {
		path := filepath.Join(folder, filepath.FromSlash(inner), t.name)
		if _, err := os.Stat(path); err == nil {
			return rows.Open(path)
		}
	}
	return nil, fmt.Errorf("%s has no %s; "+
		"give --prompts the folder that holds it, or a checkout of github.com/THUDM/LongBench", folder, t.name)
}

// fill substitutes in one pass, so that a placeholder inside a context stays as it is.
func (r *Row) fill(template string) (Prompt, error) {
	const context = "\xff" // which is in no text
	if r.Task.Edition == V2 {
		trim := strings.TrimSpace
		filled := strings.NewReplacer("$DOC$", context, "$Q$", trim(r.input), "$C_A$", trim(r.choices[0]),
			"$C_B$", trim(r.choices[1]), "$C_C$", trim(r.choices[2]), "$C_D$", trim(r.choices[3])).Replace(template)
		return Prompt{strings.Split(filled, context), r.context, true}, nil
	}
	if !r.hasInput && strings.Contains(template, "{input}") {
		return Prompt{}, fmt.Errorf(`has no "input", which the prompt of %s needs`, r.Task.Name)
	}
	const telling = 30 // bytes of a template's opening that no context shares by chance
	opening, _, _ := strings.Cut(template, "{context}")
	for start := range r.context.Pieces() {
		if len(opening) >= telling && strings.HasPrefix(start, opening) {
			return Prompt{}, fmt.Errorf(`already has the prompt of %s in its "context"; give the original rows`,
				r.Task.Name)
		}
		break
	}
	filled := strings.NewReplacer("{{", "{", "}}", "}", "{context}", context, "{input}", r.input).Replace(template)
	return Prompt{strings.Split(filled, context), r.context, false}, nil
}
