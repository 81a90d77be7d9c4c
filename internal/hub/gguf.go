package hub

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

// gguf is one model in a repository of GGUF files.
type gguf struct {
	stem  string // its path without shard numbers or extension
	file  string // its first shard, as if no file were cut into parts
	label string // in upper case, such as "Q4_K_M" or "UD-IQ1_S"; "" if the name gives none
	// doubtful says that the name may be a companion's, so the file is taken only if no other fits.
	doubtful bool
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

// Repositories keep companions beside their models: vision projectors, importance matrices and draft heads. Only
// the name tells them apart, and whole models may have the same words in theirs, for what they hold or were made with.
var (
	// companion matches the base names that are never a model's.
	companion = regexp.MustCompile(`(?i)^(imatrix|(mtp|eagle3|dflash|dspark)[-_.])`)
	// draftWord matches the names that llama.cpp takes for a draft head's.
	draftWord = regexp.MustCompile(`[-_.](mtp|eagle3|dflash|dspark)-`)
	// draftFolder matches a path through a folder that is named for draft heads, and nothing else.
	draftFolder = regexp.MustCompile(`(?i)(^|/)(mtp|eagle3|dflash|dspark)/`)
	// companionWord matches any path that mentions a companion.
	companionWord = regexp.MustCompile(`(?i)(^|[-_./])(imatrix|mtp|eagle3|dflash|dspark)([-_./]|$)`)
)

// allGGUFs lists the GGUF files among sorted names, each once however it is divided.
func allGGUFs(names []string) []gguf {
	var found []gguf
	for _, name := range names {
		name = files.UncutName(name)
		if !strings.HasSuffix(strings.ToLower(name), ".gguf") {
			continue
		}
		stem := name[:len(name)-len(".gguf")]
		if parts := shardPattern.FindStringSubmatch(name); parts != nil {
			stem = parts[1]
		}
		file := gguf{stem, allShards(name)[0], labelOf(stem), companionWord.MatchString(stem)}
		if !slices.Contains(found, file) {
			found = append(found, file)
		}
	}
	return found
}

// findGGUFs is allGGUFs without the companions.
func findGGUFs(names []string) []gguf {
	files := slices.DeleteFunc(allGGUFs(names), func(file gguf) bool {
		upper := strings.ToUpper(file.stem)
		// An importance matrix may be named after the floats that it was measured on.
		isMatrix := strings.Contains(path.Base(upper), "IMATRIX") && !quantisedLabel.MatchString(upper)
		return isMatrix || companion.MatchString(path.Base(file.file)) || strings.Contains(upper, "MMPROJ")
	})
	files = withoutLoneMatrix(files)
	isDraft := func(file gguf) bool {
		return draftWord.MatchString(path.Base(file.stem)) || draftFolder.MatchString(file.stem)
	}
	if slices.ContainsFunc(files, func(file gguf) bool { return !isDraft(file) }) {
		return slices.DeleteFunc(files, isDraft)
	}
	return files // a draft head does not come alone, so the word is part of the model's name
}

// withoutLoneMatrix drops an importance matrix that is named after the Q8_0 file on which it was measured. Quantising
// to Q8_0 uses no matrix, so such a name is a model's only if it stands alone, or other formats are named likewise.
func withoutLoneMatrix(files []gguf) []gguf {
	marked := func(file gguf) bool { return strings.EqualFold(path.Ext(file.stem), ".imatrix") }
	isMatrix := func(file gguf) bool { return marked(file) && file.label == "Q8_0" }
	others := slices.DeleteFunc(slices.Clone(files), isMatrix)
	if len(others) == 0 || slices.ContainsFunc(others, marked) {
		return files
	}
	return others
}

// LocalGGUFs applies the Hub's choice to the sorted names in a local folder. It returns a file of each model that
// the folder could stand for, or nothing if it stands for a Hugging Face model.
func LocalGGUFs(names []string) []string {
	// An index, or a download's temporary file, shows that safetensors are on their way.
	unfinished := slices.Contains(names, "config.json") && slices.ContainsFunc(names, func(name string) bool {
		return strings.Contains(name, ".safetensors") && !strings.HasPrefix(name, "adapter_")
	})
	if unfinished || !prefersGGUF(names) {
		return nil
	}
	return firstOfEach(matchGGUFs(findGGUFs(names), ""), names)
}

// firstOfEach returns, of the names in which some models were found, the first that belongs to each. Any shard stands
// for its model, so that a missing first one is reported by name.
func firstOfEach(models []gguf, names []string) (chosen []string) {
	for _, model := range models {
		own := slices.IndexFunc(names, func(name string) bool { return FirstShard(name) == model.file })
		chosen = append(chosen, names[own])
	}
	return chosen
}

func selectGGUF(names []string, quant string) (selection, error) {
	models := findGGUFs(names)
	// A file's own path chooses it, even if it looks like a companion.
	named := FirstShard(quant)
	matches := slices.DeleteFunc(allGGUFs(names), func(file gguf) bool { return !strings.EqualFold(file.file, named) })
	if len(matches) == 0 {
		matches = matchGGUFs(models, quant)
	}
	switch {
	case len(matches) == 0 && len(models) == 0:
		return selection{}, errors.New("there is no GGUF model; name a GGUF repository, or leave out :" + quant)
	case len(matches) == 0:
		return selection{}, fmt.Errorf("there is no %s GGUF; choose one of %s", quant, choices(models, models))
	case len(matches) > 1 && quant == "":
		return selection{}, fmt.Errorf("there are several GGUF models; add one of %s", choices(models, models))
	case len(matches) > 1:
		return selection{}, fmt.Errorf("%s fits several GGUF models; choose one of %s", quant, choices(matches, models))
	}
	var chosen []string
	for _, shard := range allShards(matches[0].file) {
		chosen = append(chosen, files.CutParts(shard, names)...)
		// A name can claim a million shards, so the first that is missing ends the search.
		if _, found := slices.BinarySearch(names, chosen[len(chosen)-1]); !found {
			break
		}
	}
	has := func(name string) bool { return slices.Contains(names, name) }
	return selection{files: chosen, main: chosen[0]}, checkPresent(chosen, has)
}

// withoutDoubtful drops each doubtful file that a sure one could be the model of. One in a format of its own stays,
// since it may be another quantisation, between which only the user can choose.
func withoutDoubtful(models []gguf) []gguf {
	return slices.DeleteFunc(slices.Clone(models), func(file gguf) bool {
		return file.doubtful && slices.ContainsFunc(models, func(other gguf) bool {
			return !other.doubtful && (file.label == "" || file.label == other.label)
		})
	})
}

// matchGGUFs returns the models that fit quant under the strictest rule that any of them meets.
func matchGGUFs(models []gguf, quant string) []gguf {
	if quant == "" {
		return withoutDoubtful(models)
	}
	quant = strings.ToUpper(quant)
	words := strings.NewReplacer(".", "-", "/", "-")
	for _, fits := range []func(gguf) bool{
		func(m gguf) bool { return m.label == quant },
		func(m gguf) bool { return m.label == "UD-"+quant },
		func(m gguf) bool {
			return strings.EqualFold(path.Base(m.file), quant) || strings.EqualFold(path.Base(m.stem), quant)
		},
		func(m gguf) bool { // a publisher's own label
			name := words.Replace("-" + strings.ToUpper(m.stem) + "-")
			return labelOf(quant) != quant && strings.Contains(name, words.Replace("-"+quant+"-"))
		},
	} {
		if matches := slices.DeleteFunc(slices.Clone(models), func(m gguf) bool { return !fits(m) }); len(matches) > 0 {
			return withoutDoubtful(matches)
		}
	}
	return nil
}

// choices gives, for each model offered, a suffix that selects it alone among all.
func choices(offered, all []gguf) string {
	suffixes := make([]string, len(offered))
	for i, model := range offered {
		suffixes[i] = ":" + model.suffix(all)
	}
	return strings.Join(suffixes, ", ")
}

// suffix is the model's label if that selects it alone among all, and else its file.
func (g gguf) suffix(all []gguf) string {
	if g.label != "" && slices.Equal(matchGGUFs(all, g.label), []gguf{g}) {
		return g.label
	}
	return g.file
}
