package mixing

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/rewrite"
	"github.com/moeval/moeval/internal/files"
)

// This file writes a mix as a GGUF model.

// File is a mix that is to be written.
type File struct {
	Name string
	// Fingerprint, a SHA-256 in hexadecimal, goes into its metadata. By that a resumed run knows its own file.
	Fingerprint string
	Mix         Mix
}

const markKey = "moeval.mix"

func (f File) mark() string {
	return fmt.Sprintf(`{"format_version":1,"fingerprint":"%64s"}`, f.Fingerprint)
}

// FileType returns the value of general.file_type that is named after the commonest of a mix's quantised types.
// llama-quantize ignores a recipe if it is asked for a file of floats.
func (m Mix) FileType() (id int64, name string) {
	weights, commonest := map[string]int64{}, ""
	for tensor, choice := range m {
		if choice.Format.BlockWeights > 1 {
			weights[choice.Format.Name] += tensor.Weights()
		}
	}
	for own, count := range weights {
		if count > weights[commonest] || count == weights[commonest] && own < commonest {
			commonest = own
		}
	}
	id = container.FileTypeOf(commonest)
	return id, container.FileTypeName(id)
}

func (r *Ref) planFile(f File, threads int) (*rewrite.Plan, error) {
	types, tensors := f.Mix.changes()
	for name, format := range types {
		tensors[name] = r.retyping.Tensors[name].Converted(format, r.importance[name].Row)
	}
	const blockLayout = 2 // of all of ggml's types since 2023
	fileType, _ := f.Mix.FileType()
	metadata := []container.Entry{{Key: "general.quantization_version"}, {Key: "general.file_type"}, {Key: markKey}}
	metadata[0].SetUint32(blockLayout)
	metadata[1].SetUint32(uint32(fileType))
	metadata[2].SetText(f.mark())
	return rewrite.Retype(r.retyping.Set, rewrite.Retyping{
		Name: f.Name, Tensors: tensors, Metadata: metadata, Threads: threads,
	})
}

// CheckWrite says why Write would refuse a folder for some files, whose mixes need not be chosen yet. Each takes at
// most so many bytes.
func (r *Ref) CheckWrite(dir string, planned []File, bytes []int64) error {
	if !r.IsGGUF() {
		return fmt.Errorf("--write needs a GGUF ref, and %s is safetensors: name the model's BF16 GGUF file, "+
			"which llama.cpp's convert_hf_to_gguf.py makes, or leave --write out", r.model.Name)
	}
	var needed int64
	for index, f := range planned {
		if _, err := os.Lstat(filepath.Join(dir, f.Name)); err != nil {
			needed += bytes[index]
		} else if !f.isMarkedIn(dir) {
			return inTheWay(dir, f)
		}
	}
	return rewrite.CheckSharedFolder(dir, needed, rewrite.Protected{Path: r.retyping.HubCache, What: "the Hub cache"})
}

func (f File) isMarkedIn(dir string) bool {
	set, err := container.OpenGGUF(os.DirFS(dir), dir, f.Name)
	if err != nil {
		return false
	}
	defer func() { _ = set.Close() }() // it was only read
	return set.Metadata[markKey] == f.mark()
}

func inTheWay(dir string, f File) error {
	return fmt.Errorf("%s is there already, and is not replaced: remove it, or name another folder",
		filepath.Join(dir, f.Name))
}

// Write saves a file whole or not at all, and returns its path. If the very same file is there, it is left as it is.
// progress is told the share that is done.
func (r *Ref) Write(ctx context.Context, dir string, f File, threads int, progress func(done float64)) (string, error) {
	plan, err := r.planFile(f, threads)
	if err != nil {
		return "", err
	}
	path := filepath.Join(files.Clean(dir), f.Name)
	switch same, err := plan.IsIn(ctx, dir, progress); {
	case same:
		return path, nil
	case err == nil:
		return "", inTheWay(dir, f)
	case !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	if err := r.CheckWrite(dir, []File{f}, []int64{plan.Bytes()}); err != nil {
		return "", err
	}
	network, err := r.Network(f.Mix)
	if err != nil {
		return "", err
	}
	return path, plan.Write(ctx, dir, progress, func(folder string) error {
		if err := r.retyping.Check(folder, f.Name, network); err != nil {
			return fmt.Errorf("the result does not read back: %w", err)
		}
		return nil
	})
}
