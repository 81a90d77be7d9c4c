package engine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/server"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/internal/hub"
)

// Expansion is the coders that some names stand for.
type Expansion struct {
	Coders []string
	// LeftOut lists the files that were among them, and are the ref or no model.
	LeftOut []string
}

// Expand takes names that were given together. A pattern, a folder of several GGUF models and org/name:* stand for
// every model in them but the ref. Several names are sifted likewise, since a shell may have made them from a pattern.
// A single model's name stays as it is, even if it is the ref's or looks like a companion's.
func Expand(ctx context.Context, ref string, names []string) (Expansion, error) {
	e := &expander{ref: ref}
	var paths []string
	sift := len(names) > 1
	for _, name := range names {
		id, onHub, _ := checkName(name) // Open reports a wrong name
		if onHub && id.IsPattern() {
			if err := e.addRepository(ctx, id); err != nil {
				return Expansion{}, err
			}
			continue
		}
		found, err := matches(name)
		if err != nil {
			return Expansion{}, err
		}
		sift = sift || !slices.Equal(found, []string{name})
		paths = append(paths, found...)
	}
	if !sift {
		e.Coders = append(e.Coders, paths...)
	} else {
		e.addSifted(paths)
	}
	if len(e.Coders) == 0 {
		return Expansion{}, fmt.Errorf("%s: there is no model to measure, but for the ref", strings.Join(names, " "))
	}
	return e.Expansion, nil
}

type expander struct {
	Expansion
	ref string
}

// matches returns what a pattern or a folder of GGUF models holds, and any other name as it is.
func matches(name string) (paths []string, err error) {
	if name == demoName || server.Is(name) || view.Is(name) || hub.IsURI(name) {
		return []string{name}, nil
	}
	found := []string{name}
	if !isThere(name) && strings.ContainsAny(name, "*?[") {
		found, err = filepath.Glob(inHome(name))
		found = slices.DeleteFunc(found, isHidden) // as a shell does
		if err != nil || len(found) == 0 {
			return nil, fmt.Errorf("%s: no file or folder fits this pattern", name)
		}
	}
	for _, own := range found {
		if inside := ggufsUnder(own); len(hub.ModelsAmong(inside)) > 1 || inside != nil && !holdsModel(own) {
			paths = append(paths, inside...)
		} else {
			paths = append(paths, own)
		}
	}
	return paths, nil
}

func isHidden(name string) bool { return strings.HasPrefix(filepath.Base(name), ".") }

// inHome does for a quoted pattern what the shell would have done with ~/.
func inHome(pattern string) string {
	home, err := os.UserHomeDir()
	if rest, found := strings.CutPrefix(pattern, "~/"); found && err == nil {
		return filepath.Join(home, rest)
	}
	return pattern
}

// ggufsUnder lists the GGUF files in a folder and its sub-folders. It returns nil for a file, and for a Hugging Face
// model, whatever lies beside its safetensors.
func ggufsUnder(folder string) (paths []string) {
	if isHuggingFace(folder) {
		return nil
	}
	// What cannot be listed has no files, and whoever opens it reports why.
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case name == ".":
		case isHidden(name) && entry.IsDir():
			return fs.SkipDir
		case !isHidden(name) && !entry.IsDir() && isGGUF(name):
			paths = append(paths, strings.TrimRight(filepath.ToSlash(folder), "/")+"/"+name)
		}
		return nil
	})
	return paths
}

func isGGUF(name string) bool { return strings.EqualFold(path.Ext(hub.FirstShard(name)), ".gguf") }

func isHuggingFace(folder string) bool {
	at, err := onDisk(folder)
	if err != nil || at.gguf != "" {
		return false
	}
	weights, _ := fs.Glob(at.files, "*.safetensors*") // the pattern is sound
	return weights != nil
}

// holdsModel reports whether a file or a folder is one model.
func holdsModel(name string) bool {
	at, err := onDisk(name)
	return err == nil && isGGUF(at.gguf) || isHuggingFace(name)
}

// addSifted keeps the paths' order. What is on no disk stays, to be found on the Hub or reported.
func (e *expander) addSifted(paths []string) {
	var slashed []string
	for _, name := range paths {
		slashed = append(slashed, filepath.ToSlash(name))
	}
	models := hub.ModelsAmong(slashed)
	for index, name := range paths {
		info, err := os.Stat(name)
		isShardOf := func(model string) bool { return hub.FirstShard(model) == hub.FirstShard(slashed[index]) }
		switch {
		case slices.Contains(e.Coders, name):
		case err != nil || name == demoName:
			e.Coders = append(e.Coders, name)
		case !slices.Contains(models, slashed[index]) && slices.ContainsFunc(models, isShardOf):
		case (slices.Contains(models, slashed[index]) || info.IsDir() && holdsModel(name)) && !sameModel(name, e.ref):
			e.Coders = append(e.Coders, name)
		default:
			e.LeftOut = append(e.LeftOut, name)
		}
	}
}

// mainFile returns the file by which a model on the disk is known, or nil.
func mainFile(name string) fs.FileInfo {
	at, err := onDisk(name)
	if err != nil {
		return nil
	}
	for _, file := range []string{hub.FirstShard(at.gguf), at.gguf, "."} {
		if info, err := fs.Stat(at.files, file); err == nil {
			return info
		}
	}
	return nil
}

func sameModel(a, b string) bool { return os.SameFile(mainFile(a), mainFile(b)) }

func (e *expander) addRepository(ctx context.Context, id hub.Name) error {
	client := hub.New(nil)
	quants, err := client.Quants(ctx, id)
	if err != nil {
		return err
	}
	refFile, local := "", mainFile(e.ref)
	if ref, onHub, _ := checkName(e.ref); onHub && strings.EqualFold(ref.Repository, id.Repository) {
		_, refFile, err = client.Headers(ctx, ref)
		if err != nil {
			return err
		}
	}
	for _, quant := range quants {
		downloaded := local != nil && local.Name() == path.Base(quant.File) && local.Size() == quant.Size
		if downloaded || hub.FirstShard(refFile) == quant.File {
			e.LeftOut = append(e.LeftOut, quant.Name.String())
		} else {
			e.Coders = append(e.Coders, quant.Name.String())
		}
	}
	return nil
}
