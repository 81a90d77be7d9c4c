package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/internal/demo"
	"github.com/moeval/moeval/engine/internal/view"
	"github.com/moeval/moeval/internal/engine/server"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/paths"
)

// demoName is the embedded model. A file or folder of that name is reached as ./demo.
const demoName = "demo"

// place is where a model's files are.
type place struct {
	files fs.FS
	label string // of the folder, in messages
	gguf  string // a shard within files, or "" for a Hugging Face folder
}

// checkName refuses a name that can be no checkpoint's, without asking the Hub. It returns the name as a
// Hub id if it is neither the demo nor on the disk.
func checkName(name string) (id hub.Name, onHub bool, err error) {
	if name == demoName {
		return id, false, nil
	}
	if server.Is(name) {
		return id, false, errors.New("a URL names a server, which shows no files: give a GGUF file, a folder, or org/name for the Hub")
	}
	if _, err = os.Stat(name); err == nil {
		return id, false, nil
	}
	if view.Is(name) {
		return id, false, fmt.Errorf("%s is a view of a ref, so it can only be a --coder", name)
	}
	if id, onHub = hub.ParseName(name); onHub {
		return id, true, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s: no such file or folder\na model is a GGUF file, a Hugging Face folder, org/name on the Hub, or demo", name)
	}
	return id, false, err
}

// locate resolves a model's name. With headersOnly, a Hub model is read where it is.
func locate(ctx context.Context, name string, client *hub.Client, headersOnly bool) (place, error) {
	id, onHub, err := checkName(name)
	switch {
	case err != nil:
		return place{}, err
	case name == demoName:
		return place{files: demo.Files(), label: name}, nil
	case !onHub:
		return onDisk(name)
	case headersOnly:
		files, gguf, err := client.Headers(ctx, id)
		return place{files, id.Repository, gguf}, err
	}
	local, err := client.Model(ctx, id)
	if err != nil {
		return place{}, err
	}
	return onDisk(local.Path)
}

var shardEnding = regexp.MustCompile(`-\d+-of-\d+\.gguf$`)

// onDisk takes a GGUF file, a Hugging Face folder or one of its files, or a folder with one GGUF model.
func onDisk(path string) (place, error) {
	info, err := os.Stat(path)
	if err != nil {
		return place{}, err
	}
	path = paths.Clean(path)
	if !info.IsDir() {
		folder, file := filepath.Dir(path), filepath.Base(path)
		if file == "config.json" || strings.HasSuffix(file, ".safetensors.index.json") {
			return place{files: os.DirFS(folder), label: folder}, nil
		}
		if strings.HasSuffix(file, ".safetensors") {
			return place{}, fmt.Errorf("%s holds weights alone: name its folder, which has config.json and the tokenizer too", path)
		}
		return place{os.DirFS(folder), folder, file}, nil
	}
	found := place{files: os.DirFS(path), label: path}
	if safetensors, _ := fs.Glob(found.files, "*.safetensors*"); len(safetensors) > 0 {
		return found, nil
	}
	models, _ := fs.Glob(found.files, "*.gguf")
	models = slices.DeleteFunc(models, func(file string) bool { return strings.Contains(file, "mmproj") })
	// Any shard stands for its model, so that a missing first one is reported by name.
	models = slices.CompactFunc(models, func(a, b string) bool {
		return shardEnding.ReplaceAllString(a, "") == shardEnding.ReplaceAllString(b, "")
	})
	if len(models) > 1 {
		return place{}, fmt.Errorf("%s holds several GGUF models: name one of %s", path, strings.Join(models, ", "))
	} else if len(models) == 1 {
		found.gguf = models[0]
	}
	return found, nil
}
