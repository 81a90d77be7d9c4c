package card

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/internal/viewname"
	"github.com/moeval/moeval/results/page"
)

// Run is what a coder's run has recorded of how it was made.
type Run struct {
	Command   string // such as "kld"
	Settings  map[string]any
	Ref       string
	Coder     string
	Name      string // that the user gave the coder, if any
	Publisher string // the coder's, if it is known
}

// flag is a setting that bears on the figures.
type flag struct {
	name  string
	usual string // a value that need not be given
	form  form
}

// form is how a setting is given on the command line.
type form int

const (
	asEach    form = iota // the flag once for each value
	asList                // values joined by commas
	asSwitch              // the bare flag, if it is true
	asOnOrOff             // a truth
	asFile                // the flag once for each file
	asData                // likewise, where NAME= may come first
	asModel               // likewise, where a file may be on the Hub
	asCopy                // the JSON file of the flag's name, which the run's folder has a copy of
	asMonths              // the span with which a description begins
)

// flags are all that a repeating command can have, in its order. Those that confine or run a model's programs are the
// reader's own to choose.
var flags = []flag{
	{"size", "", asEach}, {"experts-size", "", asEach}, {"types", "", asList}, {"pin", "", asEach},
	{"from", "", asModel}, {"no-measure", "", asSwitch},
	{"data", "", asData}, {"mode", "probe", asEach}, {"protocol", "moeval", asEach}, {"ctx", "", asEach},
	{"limit", "", asEach}, {"precision", "auto", asEach}, {"weights-only", "", asSwitch}, {"seed", "0", asEach},
	{"layers", "", asList}, {"attribute", "", asSwitch},
	{"tiers", "15,30", asList}, {"calibration", "sample", asData}, {"calibration-limit", "", asEach},
	{"profile", "", asFile}, {"imatrix", "", asFile}, {"probe-tokens", "8192", asEach}, {"sensitivities", "", asCopy},
	{"window", "", asMonths}, {"per-difficulty", "", asEach}, {"time-limit", "6", asEach},
	{"task", "", asList}, {"prompts", "", asFile}, {"jieba", "", asFile},
	{"samples", "0", asEach}, {"max-tokens", "0", asEach}, {"temperature", "", asEach}, {"top-k", "", asEach},
	{"top-p", "", asEach}, {"min-p", "", asEach}, {"repetition-penalty", "", asEach}, {"stop", "", asEach},
	{"thinking", "", asOnOrOff}, {"reasoning-effort", "", asEach},
	{"top-logprobs", "", asEach}, {"logprobs-ctx", "", asEach},
}

// Repeats reports whether a card's command hands on the flag of a name.
func Repeats(name string) bool {
	return name == "ref" || name == "coder" || slices.ContainsFunc(flags, func(f flag) bool { return f.name == name })
}

// Commands returns those that repeat some runs, quoted for a POSIX shell and with public names only. Runs with the same
// settings share one.
func Commands(runs []Run) (commands []string) {
	var heads []string
	alike := map[string][]Run{}
	for _, run := range runs {
		head := run.head()
		if alike[head] == nil {
			heads = append(heads, head)
		}
		alike[head] = append(alike[head], run)
	}
	for _, head := range heads {
		commands = append(commands, strings.Join(append([]string{head}, coderFlags(alike[head])...), lineBreak))
	}
	return commands
}

const lineBreak = " \\\n  "

// head is a run's command without its coder.
func (r Run) head() string {
	const width = 96
	files := fileNames{}
	lines := []string{page.Command([]string{"moeval", r.Command, "--ref", files.of(r.Ref, "")})}
	for _, f := range flags {
		for _, words := range f.arguments(valuesOf(r.Settings[f.name]), files) {
			text, last := page.Command(words), &lines[len(lines)-1]
			if len(*last)+len(text) < width {
				*last += " " + text
			} else {
				lines = append(lines, text)
			}
		}
	}
	return strings.Join(lines, lineBreak)
}

// coderFlags puts all files in their publishers' folders if some have the same name.
func coderFlags(runs []Run) (lines []string) {
	sources := map[string]string{} // by public name
	shared := false
	for _, run := range runs {
		name, _ := page.PublicSource(run.Coder)
		shared = shared || sources[name] != "" && sources[name] != run.Coder
		sources[name] = run.Coder
	}
	files := fileNames{}
	files.of(runs[0].Ref, "")
	for _, run := range runs {
		if run.Coder == "" || viewname.IsMix(run.Coder) { // which the head makes
			continue
		}
		model := page.Join("=", run.Name, files.of(run.Coder, page.If(shared, run.Publisher)))
		if line := page.Command([]string{"--coder", model}); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

var onOrOff = map[string]string{"true": "on", "false": "off"}

var months = regexp.MustCompile(`^(\d{4}\.\d\d) - (\d{4}\.\d\d)`)

// arguments returns the words of each use of the flag.
func (f flag) arguments(values []string, files fileNames) (uses [][]string) {
	joined := strings.Join(values, ",")
	if joined == "" || joined == f.usual {
		return nil
	}
	use := func(value ...string) { uses = append(uses, append([]string{"--" + f.name}, value...)) }
	switch f.form {
	case asList:
		use(joined)
	case asSwitch:
		if joined == "true" {
			use()
		}
	case asOnOrOff:
		use(onOrOff[joined])
	case asMonths:
		if ends := months.FindStringSubmatch(joined); ends != nil {
			use(ends[1] + "-" + ends[2])
		}
	default:
		for _, value := range values {
			use(f.public(value, files))
		}
	}
	return uses
}

func (f flag) public(value string, files fileNames) string {
	domain, path, named := strings.Cut(value, "=")
	switch {
	case f.form == asEach:
		return value
	case f.form == asModel:
		return files.of(value, "")
	case f.form == asCopy:
		return f.name + ".json"
	case f.form == asData && named && !strings.ContainsAny(domain, `/\`):
		return domain + "=" + files.ofPath(path)
	}
	return files.ofPath(value)
}

// fileNames holds the source behind each public name of one command, so that different files keep different names.
type fileNames map[string]string

// of names a model. One that is a local file goes into a folder, unless that is empty.
func (n fileNames) of(source, folder string) string {
	if viewname.Is(source) {
		return viewname.ReplaceRecipes(source, func(path string) string { return n.take(page.LastElement(path), path) })
	}
	if name, public := page.PublicSource(source); public {
		return name
	}
	return n.take(page.Join("/", folder, page.LastElement(source)), source)
}

// ofPath names what is on the Hub only if it says so, however much it looks like org/name.
func (n fileNames) ofPath(path string) string {
	if name, _ := page.PublicSource(path); strings.HasPrefix(name, "hf://") {
		return name
	}
	return n.take(page.LastElement(path), path)
}

func (n fileNames) take(stem, source string) string {
	name := stem
	for number := 2; n[name] != "" && n[name] != source; number++ {
		name = fmt.Sprintf("%d/%s", number, stem)
	}
	n[name] = source
	return name
}

// valuesOf gives a setting as texts, whether it is as a flag set it or as run.json was read. A null has none.
func valuesOf(setting any) (values []string) {
	switch value := reflect.Indirect(reflect.ValueOf(setting)); value.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Slice:
		for index := range value.Len() {
			values = append(values, valuesOf(value.Index(index).Interface())...)
		}
		return values
	case reflect.Float64: // never with an exponent, since it may be a whole number's flag
		return []string{strconv.FormatFloat(value.Float(), 'f', -1, 64)}
	default:
		return []string{withoutZeros(value.Interface())}
	}
}

// withoutZeros drops the ".0" that run.json gives to a float.
func withoutZeros(value any) string {
	if number, isNumber := value.(json.Number); isNumber {
		return strings.TrimSuffix(number.String(), ".0")
	}
	return fmt.Sprint(value)
}
