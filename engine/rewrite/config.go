package rewrite

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func (p *planner) editConfig(d *document, root *node) error {
	text, objects := root, []*node{root}
	if inner := root.member("text_config"); inner.isObject() {
		text, objects = inner, append(objects, inner)
	}
	if counts := text.member("expert_counts"); !p.even && (counts == nil || len(counts.children) == 0) {
		return p.uneven("it states one number for all")
	}
	for _, object := range objects {
		counted := false
		for _, child := range object.children {
			if count, _ := child.value.(float64); count > 0 && slices.Contains(p.CountKeys, child.key) {
				d.replace(child.start, child.end, strconv.Itoa(p.after))
				counted = true
			}
		}
		for _, key := range p.CountKeys {
			if own := object.member("mtp").member(key); own != nil && own.value == float64(p.before) {
				d.replace(own.start, own.end, strconv.Itoa(p.after))
			}
		}
		if !counted && object == text {
			p.stateCount(d, text)
		}
		countsErr := p.editCounts(d, object.member("expert_counts"))
		namesErr := p.renameExperts(d, object.member("quantization_config"))
		if err := errors.Join(countsErr, namesErr); err != nil {
			return err
		}
	}
	return nil
}

// stateCount adds the count to settings that relied on their family's default.
func (p *planner) stateCount(d *document, settings *node) {
	key := p.CountKeys[0]
	if empty := settings.member(key); empty != nil {
		d.replace(empty.start, empty.end, strconv.Itoa(p.after))
		return
	}
	first := settings.children[0].first
	d.replace(first, first, fmt.Sprintf("%q: %d,%s", key, p.after, d.text[settings.start+1:first]))
}

// editCounts updates expert_counts, which some pruning tools write: by layer number, or as a list over all layers
// or over those with experts.
func (p *planner) editCounts(d *document, counts *node) error {
	if counts == nil || len(counts.children) == 0 {
		return nil
	}
	for position, layer := range p.layers {
		count := counts.member(strconv.Itoa(layer.Index))
		if listed := len(counts.children); !counts.isObject() && listed == len(p.layers) {
			count = counts.children[position]
		} else if !counts.isObject() && listed == p.Depth {
			count = counts.children[layer.Index]
		}
		if count == nil || count.value != float64(layer.Experts) {
			return fmt.Errorf("expert_counts does not give layer %d its %d experts, so it cannot be updated: "+
				"correct or remove it", layer.Index, layer.Experts)
		}
		d.replace(count.start, count.end, strconv.Itoa(len(layer.Kept)))
	}
	return nil
}

var (
	// oneExpert matches a module's name, which may be part of a regular expression. Its groups are the numbers
	// of the layer and of the expert.
	oneExpert = regexp.MustCompile(
		`layers\\?\.(\d+)\\?\.(?:` + blockNames + `\\?\.)?experts\\?\.(\d+)(?:\\?\.|\$|$)`)
	// someExperts matches whatever tells experts apart by their numbers.
	someExperts = regexp.MustCompile(`(?:^|[^_a-z])experts(?:\\?\.|\[\.\])[(\[?:!^]*(?:\d|\\d(?:\\?\.|\\d|\{))`)
	anyNumber   = strings.NewReplacer("[0-9]+", "#", "[0-9]*", "#")
	expression  = regexp.MustCompile(`^(re|\+|-):`)
)

// renameExperts renumbers or drops the strings and keys below a node that name an expert's modules.
func (p *planner) renameExperts(d *document, parent *node) error {
	if parent == nil {
		return nil
	}
	dropped := make([]bool, len(parent.children))
	for index, child := range parent.children {
		name, from, to := child.key, child.first, child.keyEnd
		if !parent.isObject() {
			name, _ = child.value.(string)
			to = child.end
		}
		renamed, kept, err := p.rename(name)
		if err != nil {
			return err
		}
		dropped[index] = !kept
		if !kept {
			continue
		}
		if renamed != name {
			d.replace(from, to, quoted(renamed))
		}
		if err := p.renameExperts(d, child); err != nil {
			return err
		}
	}
	d.remove(parent, dropped)
	return nil
}

func (p *planner) rename(name string) (renamed string, kept bool, err error) {
	mentions := len(someExperts.FindAllString(anyNumber.Replace(name), 2))
	if mentions == 0 {
		return name, true, nil
	}
	at := oneExpert.FindStringSubmatchIndex(name)
	// In a regular expression, "experts.1" and "experts.1.*" are experts 10 to 19 too.
	openEnded := at != nil && (at[5] == len(name) || strings.HasPrefix(name[at[5]:], ".*"))
	if at == nil || mentions > 1 || openEnded && expression.MatchString(name) {
		return "", false, fmt.Errorf(
			"the pattern %q picks experts by their numbers, which pruning changes: list the modules by name", name)
	}
	for block, layer := range p.blocks {
		if strings.Contains(block, "layers."+name[at[2]:at[3]]+".") &&
			strings.Contains(block, "mtp.") == strings.Contains(name, "mtp") {
			number, kept := layer.renumber(name[at[4]:at[5]])
			return name[:at[4]] + number + name[at[5]:], kept, nil
		}
	}
	return name, true, nil
}
