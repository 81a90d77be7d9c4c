package engine

import (
	"fmt"
	"path/filepath"

	"github.com/moeval/moeval/engine/architecture"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/tokenizer"
)

// opened is a checkpoint whose headers have been read.
type opened struct {
	place
	set         *container.Set
	weightsOnly bool // its networks round no activations
}

func open(at place) (o opened, err error) {
	o.place = at
	if at.gguf != "" {
		o.set, err = container.OpenGGUF(at.files, at.label, at.gguf)
	} else {
		o.set, err = container.OpenSafetensors(at.files, at.label)
	}
	return o, err
}

// size is the bytes of the files that hold the tensors, as the Hub shows it.
func (o opened) size() (bytes int64) {
	for _, file := range o.set.Files {
		bytes += file.Size
	}
	return bytes
}

func (o opened) path() string { return filepath.Join(o.label, o.gguf) }

// assemble builds a new network on each call, so that a view can change its own.
func (o opened) assemble() (architecture.Model, *checkpoint.Checkpoint, error) {
	return o.assembleWith(nil)
}

// assembleWith takes some settings in place of the checkpoint's own.
func (o opened) assembleWith(settings map[string]any) (model architecture.Model, c *checkpoint.Checkpoint, err error) {
	if o.gguf != "" {
		c, err = checkpoint.FromGGUF(o.path(), o.set)
	} else {
		c, err = checkpoint.FromFolder(o.path(), o.files, o.set)
	}
	if err != nil {
		return model, c, err
	}
	c.WeightsOnly = o.weightsOnly
	for key, value := range settings {
		c.Set(key, value)
	}
	model, err = architecture.Build(c)
	return model, c, err
}

func (o opened) tokenizer() (loaded *tokenizer.Tokenizer, err error) {
	if o.gguf != "" {
		loaded, err = tokenizer.FromGGUF(o.set.Metadata)
	} else {
		loaded, err = tokenizer.FromFolder(o.files)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.path(), err)
	}
	return loaded, nil
}
