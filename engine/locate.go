package engine

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/server"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/hub"
)

// demoName is the embedded model. A file or folder of that name is reached as ./demo.
const demoName = "demo"

// place is where a model's files are.
type place struct {
	files fs.FS
	label string // of the folder, in messages
	gguf  string // a shard within files, or "" for a Hugging Face folder

	version string // of a Hub model's weights
	remote  bool   // some files are read from the Hub
}

// checkName refuses a name that can be no checkpoint's, without asking the Hub. It returns the name as a
// Hub id if it is neither the demo nor on the disk.
func checkName(name string) (id hub.Name, onHub bool, err error) {
	if name == demoName {
		return id, false, nil
	}
	if server.Is(name) {
		return id, false, errors.New(
			"a URL names a server, which shows no files: give a GGUF file, a folder, or org/name for the Hub")
	}
	if _, err = os.Stat(name); err == nil {
		return id, false, nil
	}
	if view.Is(name) {
		return id, false, fmt.Errorf("%s is a view of a ref, so it can only be a --coder", name)
	}
	id, onHub = hub.ParseName(name)
	if onHub {
		return id, true, nil
	}
	if hub.IsURI(name) {
		return id, false, fmt.Errorf("%s names no model: write hf://org/name[@revision][/file.gguf]", name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s: no such file or folder\na model is a GGUF file, a Hugging Face folder, "+
			"org/name on the Hub, or demo", name)
	}
	return id, false, err
}

func isThere(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// locate resolves a model's name. With headersOnly, a Hub model is read where it is.
func locate(ctx context.Context, name string, client *hub.Client, headersOnly bool) (place, error) {
	id, onHub, err := checkName(name)
	switch {
	case err != nil:
		return place{}, err
	case name == demoName:
		return place{files: demoFiles(), label: name}, nil
	case !onHub:
		return onDisk(name)
	case headersOnly:
		files, gguf, err := client.Headers(ctx, id)
		return place{files: files, label: id.Repository, gguf: gguf}, err
	}
	local, err := client.Model(ctx, id)
	if err != nil {
		return place{}, err
	}
	if slices.Contains(local.Files, "config.json") {
		return place{files: chosenWeights{os.DirFS(local.Path), local.Files}, label: local.Path,
			version: local.Version}, nil
	}
	found, err := onDisk(local.Path)
	found.version = local.Version
	return found, err
}

// onDisk takes a GGUF file, a Hugging Face folder or one of its files, or a folder with one GGUF model.
func onDisk(path string) (place, error) {
	info, err := os.Stat(path)
	if err != nil {
		return place{}, err
	}
	path = files.Clean(path)
	if !info.IsDir() {
		folder, file := filepath.Dir(path), filepath.Base(path)
		if file == "config.json" || strings.HasSuffix(file, ".safetensors.index.json") {
			return place{files: os.DirFS(folder), label: folder}, nil
		}
		if strings.HasSuffix(file, ".safetensors") {
			return place{}, fmt.Errorf(
				"%s holds weights alone: name its folder, which has config.json and the tokenizer too", path)
		}
		return place{files: os.DirFS(folder), label: folder, gguf: file}, nil
	}
	found := place{files: os.DirFS(path), label: path}
	var names []string
	entries, _ := fs.ReadDir(found.files, ".") // whatever opens the folder reports its error
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	models := hub.LocalGGUFs(names)
	if len(models) > 1 {
		return place{}, fmt.Errorf("%s holds several GGUF models: name one of %s", path, strings.Join(models, ", "))
	} else if len(models) == 1 {
		found.gguf = models[0]
	}
	return found, nil
}

// chosenWeights is a folder of the Hub's cache that lists only the chosen ones among its safetensors and their
// indexes. So the model is the one that --stream would read, whatever else has been downloaded.
type chosenWeights struct {
	fs.FS
	files []string
}

// ReadDir implements fs.ReadDirFS.
func (c chosenWeights) ReadDir(folder string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(c.FS, folder)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return folder == "." && strings.Contains(entry.Name(), ".safetensors") &&
			!slices.Contains(c.files, entry.Name())
	}), err
}

// The model named "demo" is a tiny Qwen3-MoE that tools/train_demo.py trains, so that moeval can be tried with no
// download.
//
//go:embed demo/model
var embeddedDemo embed.FS

// demoFiles returns the model as a Hugging Face folder, with config.json at its root. Its open files implement
// io.ReaderAt and io.Seeker.
func demoFiles() fs.FS {
	// Sub fails only on a malformed path, and this one is a constant.
	files, _ := fs.Sub(embeddedDemo, "demo/model")
	return files
}
