package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/secrets"
	"github.com/moeval/moeval/internal/viewname"
)

// input is a file or a server that the command line names.
type input struct {
	*option
	path string
}

// named lists the inputs of any of some kinds.
func (f *flags) named(kinds kind) (inputs []input) {
	for _, o := range f.options {
		if o.names&kinds == 0 {
			continue
		}
		for _, text := range o.given() {
			if o.names&namesDomain != 0 {
				text = parseSource(text).Path
			}
			inputs = append(inputs, input{o, text})
		}
	}
	return inputs
}

// inputFiles lists the files that the flags have a command read. Some of the names may be no file's.
func (f *flags) inputFiles() (files []string) {
	for _, in := range f.named(namesFile | namesFolder) {
		switch {
		case in.path == "-": // which the shell may have opened on a file
			files = append(files, os.Stdin.Name())
		case in.names&namesFolder != 0 && in.path != datasets.Sample && isFolder(in.path):
			files = append(files, entriesOf(in.path)...)
		default:
			files = append(files, in.path)
		}
	}
	for _, coder := range f.Coders {
		files = append(files, viewname.Recipes(coder)...)
	}
	return files
}

// entriesOf gives the paths of what lies directly in a folder.
func entriesOf(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // whoever reads the input reports its error
	for _, entry := range entries {
		// Not filepath.Join, which takes link/.. for the folder that holds the link.
		paths = append(paths, dir+string(filepath.Separator)+entry.Name())
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// refuseSharedPipes refuses a pipe that is named twice. Its second reader would find it empty, or wait for ever.
func (f *flags) refuseSharedPipes() error {
	type use struct {
		input
		file os.FileInfo
	}
	var uses []use
	for _, in := range f.named(namesRows) {
		file, err := os.Stat(in.path)
		if in.path == "-" {
			file, _ = os.Stdin.Stat()
		} else if err != nil || file.Mode().IsRegular() || file.IsDir() {
			continue
		}
		for _, earlier := range uses {
			if in.path == "-" && earlier.path == "-" || os.SameFile(earlier.file, file) {
				what := "the same pipe"
				if in.path == "-" || earlier.path == "-" {
					what = "standard input"
				}
				return usagef("--%s %s and --%s %s both name %s, which can be read only once: save it to a file",
					earlier.Name, earlier.path, in.Name, in.path, what)
			}
		}
		uses = append(uses, use{in, file})
	}
	return nil
}

// refuseKeysInURLs refuses a server's URL that has a key in its path or after its #, since results name their
// models by their URLs. A login or a query is refused where the URL is read.
func (f *flags) refuseKeysInURLs() error {
	known := secrets.FromEnvironment()
	for _, in := range f.named(namesServer) {
		_, address, isURL := strings.Cut(in.path, "://")
		afterHost := strings.IndexAny(address, "/#")
		if !isURL || afterHost < 0 {
			continue
		}
		location, model, _ := strings.Cut(address[afterHost:], "#")
		path, _, _ := strings.Cut(location, "?")
		if known.Hide(path) != path || known.Hide(model) != model {
			return usagef("--%s: a server's URL must not hold a key, since results name it: "+
				"put the key in MOEVAL_API_KEY alone", in.Name)
		}
	}
	return nil
}

// fetchHubFiles downloads each file that a flag names by an hf:// URI, and puts its cached path in the URI's place.
func (f *flags) fetchHubFiles(ctx context.Context) error {
	for _, o := range f.options {
		if o.names&namesRows == 0 || !o.Changed {
			continue
		}
		var err error
		values := o.given()
		for index, text := range values {
			values[index], err = f.fetch(ctx, o.Name, text)
			if err != nil {
				return err
			}
		}
		if list, repeatable := o.Value.(pflag.SliceValue); repeatable {
			err = list.Replace(values)
		} else {
			err = o.Value.Set(values[0])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *flags) fetch(ctx context.Context, flag, text string) (string, error) {
	name := parseSource(text).Path
	if !hub.IsURI(name) {
		return text, nil
	}
	uri, valid := hub.ParseURI(name)
	if !valid || uri.File == "" {
		return "", usagef("--%s %s names no file: write hf://datasets/org/name[@revision]/FILE", flag, name)
	}
	path, err := hub.New(f.Download).File(ctx, uri.Kind, uri.Repository, uri.Revision, uri.File)
	return strings.TrimSuffix(text, name) + path, err
}
