package hub

import (
	"net/url"
	"regexp"
	"strings"
)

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
	uri := URI{Kind(groups[1]), groups[2], revision, groups[4]}
	if uri.Kind == "" {
		uri.Kind = ModelKind
	}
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
