package hub

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
)

// Name is a model on the Hub.
type Name struct {
	Repository string // "org/name"
	Revision   string // a branch, tag or commit; "" is main
	Quant      string // a GGUF's label, such as "Q4_K_M", or its file name; "" if none was given
}

var (
	repositoryPattern = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	commitPattern     = regexp.MustCompile(`^[0-9a-f]{40}$`)
	checksumPattern   = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// ParseName reads org/name, org/name@revision, org/name:QUANT or org/name@revision:QUANT, or a model's URI.
// A relative path can look the same, so callers look on the disk first. A bare "folder/model.gguf" is
// taken for a mistyped path; a repository of such a name is reached by adding "@main".
func ParseName(name string) (Name, bool) {
	if IsURI(name) {
		return parseModelURI(name)
	}
	rest, quant, hasQuant := strings.Cut(name, ":")
	repository, revision, hasRevision := strings.Cut(rest, "@")
	extension := strings.ToLower(filepath.Ext(repository))
	switch {
	case !validRepository(repository),
		hasRevision && !safePath(revision),
		hasQuant && (quant == "" || strings.Contains(quant, ":")),
		name == repository && (extension == ".gguf" || extension == ".safetensors"):
		return Name{}, false
	}
	return Name{Repository: repository, Revision: revision, Quant: quant}, true
}

// String gives the name in the form that ParseName reads.
func (n Name) String() string {
	text := n.Repository
	if n.Revision != "" {
		text += "@" + n.Revision
	}
	if n.Quant != "" {
		text += ":" + n.Quant
	}
	return text
}

func revisionOrMain(revision string) string { return cmp.Or(revision, "main") }

// validRepository also rules out "--", which stands for the slash in the cache's folder names.
func validRepository(name string) bool {
	return repositoryPattern.MatchString(name) && !strings.Contains(name, "--") && !strings.Contains(name, "..")
}

// safePath reports whether a slash-separated name stays inside the folder that it is joined to.
func safePath(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && name != "." && !strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || r < ' ' })
}
