// Package checkpoint presents a safetensors folder and a GGUF file alike: settings under the keys of
// config.json, and tensors by what they are for, in the layout that transformers computes with.
//
// A Checkpoint keeps its first error and returns placeholders from then on, so that an architecture
// can be assembled without a check after every line. Finish reports that error, and any tensor or
// setting that nothing asked for.
package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/packed"
	"github.com/moeval/moeval/internal/files"
)

// Conversion is what llama.cpp's converter did to a family that a tensor's name and shape do not show.
type Conversion struct {
	// PairsRotated says that each rotated head's rows were reordered, so that neighbours turn together.
	PairsRotated bool
	// TilesValueHeads says that linear attention's value heads, which were grouped by their key head,
	// now take the key heads in turn.
	TilesValueHeads bool
	// KeepsAlternation says that experts whose gate and up rows alternate were left so, as Ollama's converter did.
	KeepsAlternation bool
	// KeepsRatesPositive says that rates of decay were not negated.
	KeepsRatesPositive bool
}

// Checkpoint is one model's settings and tensors, while an architecture is assembled from them.
type Checkpoint struct {
	*Config
	// Architecture is config.json's model_type, or GGUF's general.architecture.
	Architecture string
	// Wrapper is the model_type of the multimodal model around the text model, if there is one.
	Wrapper string
	// Converter wrote the folder, if it is not in the publisher's layout.
	Converter Converter
	Conversion
	// Respellings gives a family's own ways to begin the name of a tensor in a folder, by the usual beginning.
	Respellings map[string]string
	// Quantization is a folder's quantization_config, or what stands for it. Method is as in packed.Finder.
	Quantization map[string]any
	Method       string
	// Notes are things that the user should know, but that make no number wrong.
	Notes []string
	// WeightsOnly, set before any matrix is taken, leaves activations unrounded. LeftAlone names their formats then.
	WeightsOnly bool
	LeftAlone   []string

	label    string
	tensors  map[string]*container.Tensor
	gguf     bool
	prefix   string // of the text model's tensors in a folder: "model."
	used     map[*container.Tensor]bool
	spare    []string       // stems of the tensors that the network may leave unused
	packed   *packed.Finder // nil for GGUF
	metadata map[string]any
	depth    int
	err      error

	raisedNorms bool // centred norms are stored as they are used, as in GGUF
}

// FromFolder reads config.json beside a set of safetensors.
func FromFolder(label string, folder fs.FS, set *container.Set) (*Checkpoint, error) {
	c := newCheckpoint(label, set)
	if err := c.readConfig(folder); err != nil {
		return nil, err
	}
	quantization, err := c.quantization(folder)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	finder, err := packed.NewFinder(c.tensors, quantization)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	for _, warning := range finder.Warnings() {
		c.Notef("%s", warning)
	}
	c.packed, c.prefix = finder, textPrefix(c.tensors)
	c.Quantization, c.Method = quantization, finder.Method()
	c.Converter = converterOf(set, finder.Method())
	return c, nil
}

var topTensor = regexp.MustCompile(wrappers + `(embed_tokens|norm|norm_f)\.weight$`)

// textPrefix returns what the names of the text model's tensors begin with. Of several, the innermost counts.
func textPrefix(tensors map[string]*container.Tensor) string {
	var prefixes []string
	for name := range tensors {
		for _, own := range []string{"embed_tokens.weight", "norm.weight", "norm_f.weight"} {
			if prefix, found := strings.CutSuffix(name, own); found && topTensor.MatchString(name) {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	if len(prefixes) == 0 {
		return "model."
	}
	return slices.MaxFunc(prefixes, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
}

// FromGGUF translates a GGUF file's metadata.
func FromGGUF(label string, set *container.Set) (*Checkpoint, error) {
	c := newCheckpoint(label, set)
	c.gguf = true
	return c, c.translateMetadata(set.Metadata)
}

func newCheckpoint(label string, set *container.Set) *Checkpoint {
	return &Checkpoint{label: label, tensors: set.Tensors, metadata: set.Metadata, used: map[*container.Tensor]bool{}}
}

// GGUF reports the container, for choosing a row of the architecture table and translating its settings.
func (c *Checkpoint) GGUF() bool { return c.gguf }

// Failf records an error, unless there is one already.
func (c *Checkpoint) Failf(format string, arguments ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %s", c.label, fmt.Sprintf(format, arguments...))
	}
}

// Failed reports whether there is an error, after which sizes mean nothing.
func (c *Checkpoint) Failed() bool { return c.err != nil }

// Notef adds a note.
func (c *Checkpoint) Notef(format string, arguments ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf("%s: %s", c.label, fmt.Sprintf(format, arguments...)))
}

// ggufLayer is the format of a layer's prefix in GGUF.
const ggufLayer = "blk.%d."

func (c *Checkpoint) layerPrefix(layer int) string {
	if c.gguf {
		return fmt.Sprintf(ggufLayer, layer)
	}
	return fmt.Sprintf("%slayers.%d.", c.prefix, layer)
}

// layerOf returns the layer that a tensor belongs to and the rest of its name, or -1.
func (c *Checkpoint) layerOf(name string) (layer int, rest string) {
	rest, found := strings.CutPrefix(name, strings.TrimSuffix(c.layerPrefix(0), "0."))
	number, rest, _ := strings.Cut(rest, ".")
	layer, err := strconv.Atoi(number)
	if !found || err != nil || layer < 0 {
		return -1, name
	}
	return layer, rest
}

// readConfig reads config.json, and unwraps a multimodal model's text_config.
func (c *Checkpoint) readConfig(folder fs.FS) error {
	text, err := files.ReadTextFrom(folder, "config.json")
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no config.json: copy it from the model that these weights came from", c.label)
	} else if err != nil {
		return fmt.Errorf("%s: %w", c.label, err)
	}
	var outer map[string]any
	if err := json.Unmarshal(files.WithoutInfinity(text), &outer); err != nil {
		return fmt.Errorf("%s: config.json is not a JSON object: %w", c.label, err)
	}
	values := outer
	c.Architecture, _ = outer["model_type"].(string)
	if inner, wrapped := outer["text_config"].(map[string]any); wrapped {
		values, c.Wrapper = inner, c.Architecture
		if name, _ := inner["model_type"].(string); name != "" {
			c.Architecture = name
		}
		for _, key := range []string{"tie_word_embeddings", "quantization_config", "quantize_activations"} {
			if inner[key] == nil && outer[key] != nil {
				inner[key] = outer[key]
			}
		}
	}
	// MLX's own key wins over any quantization_config, which may be left from the model that was converted.
	if own, _ := outer["quantization"].(map[string]any); own["bits"] != nil {
		values["quantization_config"] = own
		delete(values, "quantization")
	}
	if c.Architecture == "" {
		return fmt.Errorf("%s: config.json has no model_type, so the architecture is unknown", c.label)
	}
	c.Config = newConfig(c, "", values)
	c.Ignore("vision_config", "audio_config")
	return nil
}
