package label

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/viewname"
	"github.com/moeval/moeval/results/page"
)

// name is a model's source, taken apart. For unsloth/Qwen3-8B-GGUF/Qwen3-8B-UD-Q4_K_XL.gguf the model is Qwen3-8B and
// the format UD-Q4_K_XL.
type name struct {
	whole         string // without folders or endings
	model, format string // either may be empty; the format has all that follows it too
	publisher     string
	verbatim      bool // a view, a mix or a server, whose name cannot be shortened
}

var (
	// hubName has the groups owner, repository and file or format. Without the last, it may be a path as well.
	hubName = regexp.MustCompile(`^(\w[\w.-]*)/(\w[\w.-]*)(?:@[\w./-]+)?(?::([^:]+))?$`)
	hubURI  = regexp.MustCompile(`^hf://(?:models/)?([^/@]+)/([^/@:]+)(?:@[^/:]+)?(?:[/:](.+))?$`)
	// endings are those of a GGUF file, its shards and its parts, and the files that stand for their folder.
	endings = regexp.MustCompile(`(?i)(-\d{5}-of-\d{5})?\.gguf(\.part\d+of\d+|-split-[a-z]+)?$|` +
		`[/\\](config\.json|[^/\\]*\.safetensors\.index\.json)$|[/\\]+$`)
	repositoryEnding = regexp.MustCompile(`(?i)([-_.]i1)?[-_.]GGUF$`)
	// A quantised format is looked for first: model-bf16-Q4_0 is a Q4_0 file. UD and i1 mark publishers' own recipes.
	formats = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(?:^|[-_. ])((?:UD-|i1-)?(?:[IT]?Q\d|MXFP\d|NVFP\d)(?:[-_. ].*)?)$`),
		regexp.MustCompile(`(?i)(?:^|[-_. ])((?:BF16|FP?16|FP?32|FP8)(?:[-_. ].*)?)$`),
	}
	// A word may hold a point between digits, as Qwen3.5 and 1.7B do.
	word = regexp.MustCompile(`[^-_. ]+(?:\.\d[^-_. ]*)*`)
)

func wordsOf(text string) []string { return word.FindAllString(text, -1) }

func parse(source string) name {
	if viewname.Is(source) {
		return name{whole: viewname.ReplaceRecipes(source, page.LastElement), verbatim: true}
	}
	if size, experts, is := viewname.Mix(source); is {
		return name{whole: page.Join(" + experts ", "mix "+size, experts), verbatim: true}
	}
	parts := hubURI.FindStringSubmatch(source)
	if parts == nil && strings.Contains(source, "://") {
		_, model, _ := strings.Cut(source, "#")
		return name{whole: cmp.Or(fromPath(model).whole, "server"), verbatim: true}
	}
	if parts == nil && strings.ContainsAny(source, ":@") {
		parts = hubName.FindStringSubmatch(source)
	}
	if parts == nil {
		return fromPath(source)
	}
	owner, repository, file := parts[1], parts[2], parts[3]
	own := fromPath(repository + "/" + file)
	if file != "" && !endings.MatchString(file) { // it is a format
		own = fromStem(repositoryEnding.ReplaceAllString(repository, "") + "-" + file)
	}
	own.publisher = owner
	return own
}

func fromStem(stem string) name {
	for _, pattern := range formats {
		if at := pattern.FindStringSubmatchIndex(stem); at != nil {
			return name{whole: stem, model: stem[:at[0]], format: stem[at[2]:]}
		}
	}
	return name{whole: stem, model: stem}
}

func fromPath(path string) name {
	elements := strings.FieldsFunc(endings.ReplaceAllString(path, ""), func(r rune) bool {
		return r == '/' || r == '\\'
	})
	if len(elements) == 0 {
		return name{}
	}
	folders, stem := elements[:len(elements)-1], elements[len(elements)-1]
	owner, repository, cached := inCache(elements)
	if cached && folders[len(folders)-1] == "snapshots" { // the stem is a commit
		stem = repository
	}
	own := fromStem(repositoryEnding.ReplaceAllString(stem, ""))
	// A large file lies in a folder that is named after its format, and may not repeat that.
	if len(folders) > 0 && own.format == "" && isFormat(folders[len(folders)-1]) {
		own = fromStem(own.whole + "-" + folders[len(folders)-1])
	}
	own.publisher = owner
	if !cached {
		own.publisher = publisherAmong(folders, own.model)
	}
	return own
}

func isFormat(folder string) bool { return fromStem(folder).format == folder }

// inCache finds a repository's folder in the Hub's cache.
func inCache(elements []string) (owner, repository string, found bool) {
	for _, element := range elements[:len(elements)-1] {
		if parts := strings.Split(element, "--"); len(parts) == 3 && parts[0] == "models" {
			return parts[1], parts[2], true
		}
	}
	return "", "", false
}

// publisherAmong returns the nearest folder that is named after neither a format nor the model. Downloaders call a
// repository's folder owner/name, or owner_name.
func publisherAmong(folders []string, model string) string {
	modelWords := wordsOf(strings.ToLower(model))
	isOfModel := func(folder string) bool {
		words := wordsOf(strings.ToLower(folder))
		lacking := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return slices.Contains(modelWords, w) })
		return slices.Contains(words, "gguf") || 2*len(lacking) < len(words)
	}
	for index, folder := range slices.Backward(folders) {
		owner, rest, joined := strings.Cut(folder, "_")
		switch {
		case index > 0 && (folders[index-1] == "home" || folders[index-1] == "Users"):
			return "" // which would be the user's own name
		case strings.Trim(folder, ".~") == "" || strings.HasSuffix(folder, ":") || isFormat(folder):
		case !isOfModel(folder):
			return folder
		case joined && isOfModel(rest) && !isOfModel(owner):
			return owner
		}
	}
	return ""
}
