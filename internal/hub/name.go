package hub

import (
	"cmp"
	"net/url"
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

// scheme begins huggingface_hub's own names.
const scheme = "hf://"

// URI is a repository or one of its files, as hf://[models/|datasets/]org/name[@revision][/file] names it.
type URI struct {
	Kind                       Kind
	Repository, Revision, File string // the last two may be ""
}

// A revision's slashes are escaped, except in the Hub's own references.
var uriPattern = regexp.MustCompile(`^` + scheme +
	`(?:(model|dataset|space|bucket|kernel)s/)?([^/@]+/[^/@]+)` +
	`(?:@(refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?(?:/(.+))?$`)

// IsURI reports whether a name is meant for ParseURI.
func IsURI(name string) bool { return strings.HasPrefix(name, scheme) }

// ParseURI fails for the kinds of repository that hold neither models nor data sets.
func ParseURI(name string) (URI, bool) {
	groups := uriPattern.FindStringSubmatch(strings.TrimRight(name, "/"))
	if groups == nil {
		return URI{}, false
	}
	revision, err := url.PathUnescape(groups[3])
	uri := URI{cmp.Or(Kind(groups[1]), ModelKind), groups[2], revision, groups[4]}
	valid := err == nil && (uri.Kind == ModelKind || uri.Kind == DatasetKind) && validRepository(uri.Repository) &&
		safePath(revisionOrMain(revision)) && (uri.File == "" || safePath(uri.File))
	return uri, valid
}

// parseModelURI takes a file within the repository, or a :QUANT after it, for the choice of a GGUF.
func parseModelURI(name string) (Name, bool) {
	rest, quant, hasQuant := strings.Cut(strings.TrimPrefix(name, scheme), ":")
	uri, valid := ParseURI(scheme + rest)
	if !valid || uri.Kind != ModelKind || hasQuant && (quant == "" || uri.File != "") {
		return Name{}, false
	}
	// As on a disk, these files stand for their folder.
	if !hasQuant && uri.File != "config.json" && uri.File != singleFile && uri.File != indexFile {
		quant = uri.File
	}
	return Name{uri.Repository, uri.Revision, quant}, true
}
