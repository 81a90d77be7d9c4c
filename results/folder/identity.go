package folder

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/moeval/moeval/results"
)

// incidental names the settings that change no measurement.
var incidental = []string{
	"columns", "title",
	"json", "threads", "memory", "force", "out", "fail-if", "fail_if", "concurrency", "retries", "request-timeout",
	"ref-cache", "ref-cache-layers", "stream", "write", results.SettingNames, settingAddition,
	"gpu", "gpu-memory", // a device counts by its name, and not by its number
}

// difference names something in which two runs differ, or returns "".
func difference(a, b results.Run) string {
	switch {
	case a.FormatVersion != b.FormatVersion:
		return "its format version"
	case a.Command != b.Command:
		return "its command"
	case !slices.EqualFunc(a.Coders, b.Coders, func(a, b results.CoderFolder) bool { return a.Model == b.Model }):
		return "its coders"
	case a.GPU != b.GPU: // what one has saved serves no other
		return "its GPU or driver (" + cmp.Or(a.GPU, "none") + ")"
	}
	for _, settings := range []map[string]any{a.Settings, b.Settings} {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			if !slices.Contains(incidental, name) && !reflect.DeepEqual(a.Settings[name], b.Settings[name]) {
				return "the setting " + name
			}
		}
	}
	changed := func(before, now string) bool { return before != "" && now != "" && before != now }
	if changed(a.Fingerprints.Imatrix, b.Fingerprints.Imatrix) {
		return "its imatrix"
	}
	for index, coder := range a.Coders {
		if changed(coder.Fingerprint, b.Coders[index].Fingerprint) {
			return "the files of the coder " + coder.Model
		}
	}
	before, now := a.Fingerprints, b.Fingerprints
	switch {
	case changed(before.Ref, now.Ref):
		return "the ref's files"
	case changed(before.Calibration, now.Calibration):
		return "its calibration text or profile"
	case changed(before.Coder, now.Coder):
		return "the coder's files"
	case changed(before.TokenIDs, now.TokenIDs),
		len(before.Data) > 0 && len(now.Data) > 0 && !slices.EqualFunc(before.Data, now.Data, sameSource):
		return "its data"
	}
	return otherWeights(before.Weights, now.Weights)
}

// hasOtherDefaults reports whether a folder holds progress that the very same command made with other settings, as
// after an upgrade. Not even a command that was begun with --force may discard that unasked.
func (h contents) hasOtherDefaults(run results.Run) bool {
	return h.ours && !finished(h.dir, h.run) && hasProgress(h.dir) && len(h.run.Arguments) > 0 &&
		slices.Equal(h.run.Arguments, run.Arguments) && earlierFlags(h.run, run) != nil
}

// earlierFlags gives a run those settings of an earlier one whose defaults have changed since the first release.
func earlierFlags(earlier, run results.Run) (flags []string) {
	// Each is given with its value for a run that records none.
	for _, setting := range [][2]string{
		{"precision", "fast"}, {"max-tokens", "32000"}, {"temperature", "0"}, {"top-p", "1"}, {"top-k", "0"},
		{"min-p", "0"}, {"repetition-penalty", "1"},
	} {
		name, value := setting[0], setting[1]
		recorded := earlier.Settings[name]
		if reflect.DeepEqual(recorded, run.Settings[name]) {
			continue
		}
		if recorded != nil {
			value = fmt.Sprint(recorded)
		}
		flags = append(flags, "--"+name, value)
	}
	return flags
}

// otherWeights names a model that has not been shown to have the same bytes in two runs, or returns "". A run of the
// first release lists none.
func otherWeights(before, now []results.Weights) string {
	if len(before) > 0 && len(now) > 0 && len(before) != len(now) {
		return "its coders"
	}
	for index := range min(len(before), len(now)) {
		whose := "the ref's weights"
		if index > 0 && len(now) == 2 {
			whose = "the coder's weights"
		} else if index > 0 {
			whose = fmt.Sprintf("the weights of coder %d", index)
		}
		if same, known := before[index].Same(now[index]); !known {
			return "the files that hold " + whose + ", which no checksum shows to be the same"
		} else if !same {
			return whose
		}
	}
	return ""
}

// SameData reports whether two runs had the same data, wherever its files lay and whatever they were called.
func SameData(a, b results.Fingerprints) bool {
	sameContent := func(a, b results.DataFingerprint) bool {
		b.Domain, b.Source = a.Domain, a.Source
		return sameSource(a, b)
	}
	return a.TokenIDs == b.TokenIDs && slices.EqualFunc(a.Data, b.Data, sameContent)
}

// sameSource leaves it to the runs' token ids where one source is known by the ids that --limit took, and the other by
// its whole content, as the first release knew every source.
func sameSource(a, b results.DataFingerprint) bool {
	if strings.HasPrefix(a.Fingerprint, "ids-") != strings.HasPrefix(b.Fingerprint, "ids-") {
		b.Fingerprint = a.Fingerprint
	}
	return a == b
}

func decodeNumbers(text []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(target)
}

// SavesApart reports whether a command gives each of so many coders a sub-folder.
func SavesApart(command string, coders int) bool {
	return coders > 1 || coders == 1 && command == results.MixCommand
}

// subFolders gives each coder a name that is safe, and unique even where letter case is ignored.
func subFolders(command string, coders []string) (folders []results.CoderFolder) {
	if !SavesApart(command, len(coders)) {
		return nil
	}
	taken := reservedNames()
	for _, coder := range coders {
		folders = append(folders, results.CoderFolder{Model: coder, Folder: takeName(taken, coder)})
	}
	return folders
}

func reservedNames() map[string]bool {
	return map[string]bool{
		results.ResultFile: true, results.RunFile: true, results.TokensFile: true, results.SamplesFile: true,
		results.JournalFile: true, results.ReportHTMLFile: true, results.ReportMarkdownFile: true,
		results.PlotsFolder: true, results.TablesFolder: true,
		results.ProgressFolder: true, results.ReplacementFolder: true,
		results.SensitivitiesFile: true, results.ImatrixFile: true, results.LegacyImatrixFile: true,
		results.RecipesFolder: true,
	}
}

// takeName adds a coder's sub-folder to the names that are taken, which are in lower case.
func takeName(taken map[string]bool, coder string) string {
	stem := safeName(coder)
	name := stem
	for number := 2; taken[strings.ToLower(name)]; number++ {
		name = fmt.Sprintf("%s-%d", stem, number)
	}
	taken[strings.ToLower(name)] = true
	return name
}

func safeName(coder string) string {
	const longest = 60 // characters of up to four bytes, within the usual limit of 255 bytes
	parts := strings.FieldsFunc(coder, func(r rune) bool { return r == '/' || r == '\\' })
	if len(parts) == 0 {
		return "coder"
	}
	words := strings.FieldsFunc(strings.TrimSuffix(parts[len(parts)-1], ".gguf"), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.'
	})
	characters := []rune(strings.Join(words, "-"))
	// Files of one model differ at the end of their names.
	name := strings.Trim(string(characters[max(0, len(characters)-longest):]), ".-")
	device, _, _ := strings.Cut(strings.ToLower(name), ".")
	device = strings.TrimRight(device, "0123456789")
	if name == "" || slices.Contains([]string{"con", "prn", "aux", "nul", "com", "lpt"}, device) {
		return strings.TrimSuffix("coder-"+name, "-") // Windows reserves those names
	}
	return name
}
