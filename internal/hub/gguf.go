package hub

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// gguf is one model in a repository of GGUF files.
type gguf struct {
	stem  string // its path without shard numbers or extension
	file  string // one of its shards
	label string // in upper case, such as "Q4_K_M" or "UD-IQ1_S"; "" if the name gives none
}

// A label is a whole word of a name. "_" may come before one but continues it, so Q4_K is not in Q4_K_M.
var (
	quantisedLabel = regexp.MustCompile(`(?:^|[^A-Z0-9])((?:UD-)?(?:[IT]?Q\d|MXFP\d|NVFP\d)(?:_[A-Z0-9]+)*)\b`)
	floatLabel     = regexp.MustCompile(`(?:^|[^A-Z0-9])(BF16|FP?16|FP?32)\b`)
)

// labelOf finds the format in a file's name, else in its folder's. A quantised format comes first:
// "model-bf16-Q4_0" is a Q4_0 file.
func labelOf(stem string) string {
	folder, base := path.Split(strings.ToUpper(stem))
	for _, text := range []string{base, folder} {
		for _, pattern := range []*regexp.Regexp{quantisedLabel, floatLabel} {
			if matches := pattern.FindAllStringSubmatch(text, -1); matches != nil {
				return matches[len(matches)-1][1]
			}
		}
	}
	return ""
}

// findGGUFs lists the models among sorted names. Vision projectors and importance matrices are none.
func findGGUFs(names []string) []gguf {
	var found []gguf
	for _, name := range names {
		lower := strings.ToLower(name)
		if !strings.HasSuffix(lower, ".gguf") || strings.Contains(lower, "mmproj") {
			continue
		}
		stem := name[:len(name)-len(".gguf")]
		if parts := shardPattern.FindStringSubmatch(name); parts != nil {
			stem = parts[1]
		}
		model := gguf{stem, allShards(name)[0], labelOf(stem)}
		isImportanceMatrix := model.label == "" && strings.Contains(path.Base(lower), "imatrix")
		if !isImportanceMatrix && !slices.Contains(found, model) {
			found = append(found, model)
		}
	}
	return found
}

func selectGGUF(models []gguf, quant string, has func(string) bool) (selection, error) {
	if len(models) == 0 {
		return selection{}, errors.New("there is no GGUF file; name a GGUF repository, or leave out :" + quant)
	}
	matches := matchGGUFs(models, quant)
	switch {
	case len(matches) == 0:
		return selection{}, fmt.Errorf("there is no %s GGUF; choose one of %s", quant, choices(models, models))
	case len(matches) > 1 && quant == "":
		return selection{}, fmt.Errorf("there are several GGUF models; add one of %s", choices(models, models))
	case len(matches) > 1:
		return selection{}, fmt.Errorf("%s fits several GGUF models; choose one of %s", quant, choices(matches, models))
	}
	shards := allShards(matches[0].file)
	return selection{files: shards, main: shards[0]}, checkPresent(shards, has)
}

// matchGGUFs returns the models that fit quant under the strictest rule that any of them meets.
func matchGGUFs(models []gguf, quant string) []gguf {
	if quant == "" {
		return models
	}
	quant = strings.ToUpper(quant)
	words := strings.NewReplacer(".", "-", "/", "-")
	for _, fits := range []func(gguf) bool{
		func(m gguf) bool { return strings.EqualFold(m.file, quant) },
		func(m gguf) bool { return m.label == quant },
		func(m gguf) bool { return m.label == "UD-"+quant },
		func(m gguf) bool {
			return strings.EqualFold(path.Base(m.file), quant) || strings.EqualFold(path.Base(m.stem), quant)
		},
		func(m gguf) bool { // a publisher's own label
			return labelOf(quant) != quant && strings.Contains(words.Replace("-"+strings.ToUpper(m.stem)+"-"), words.Replace("-"+quant+"-"))
		},
	} {
		if matches := slices.DeleteFunc(slices.Clone(models), func(m gguf) bool { return !fits(m) }); len(matches) > 0 {
			return matches
		}
	}
	return nil
}

// choices gives, for each model offered, a suffix that selects it alone among all.
func choices(offered, all []gguf) string {
	suffixes := make([]string, len(offered))
	for i, model := range offered {
		suffixes[i] = ":" + model.file
		if model.label != "" && len(matchGGUFs(all, model.label)) == 1 {
			suffixes[i] = ":" + model.label
		}
	}
	return strings.Join(suffixes, ", ")
}
