package experts

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
)

// ProfileFormatVersion is the version that this package writes, and the newest that it reads.
const ProfileFormatVersion = 1

// ProfileKind is the mark by which a profile is known under any name.
const ProfileKind = "expert_profile"

// Profile is the file in which experts and prune save what a text asks of a model's experts, for --profile to read.
type Profile struct {
	FormatVersion int    `json:"format_version"`
	Kind          string `json:"kind"`
	Model         string `json:"model"`
	Fingerprint   string `json:"model_fingerprint"`
	// Weights tells the model from one with the same samples. A profile of the first release has none.
	Weights *results.Weights          `json:"model_weights,omitempty"`
	Data    []results.DataFingerprint `json:"data"`
	// Sketch tells whether other data overlap with its text, and Caveats are its run's. A profile of the first
	// release has neither.
	Sketch  *Sketch        `json:"data_sketch,omitempty"`
	Caveats []string       `json:"caveats,omitempty"`
	Tokens  int            `json:"total_tokens"`
	Layers  []ProfileLayer `json:"layers"` // those with experts, ascending
	// Domains has those that were named. It is for the user: --profile does not read it.
	Domains []ProfileDomain `json:"domains,omitempty"`
}

// Sketch is a sample of a text's runs of 16 tokens: those whose hashes end in at least so many zeros.
type Sketch struct {
	Zeros  int    `json:"zeros"`
	Hashes string `json:"hashes"` // in hexadecimal, with spaces between them
}

// ProfileDomain is what one domain's sequences ask.
type ProfileDomain struct {
	Name   string        `json:"name"`
	Tokens int           `json:"total_tokens"`
	Layers []DomainLayer `json:"layers"`
}

// DomainLayer is a Layer without the tiers, which are the whole text's.
type DomainLayer struct {
	Layer    int                  `json:"layer"`
	Counts   []int64              `json:"counts"`
	Saliency map[string][]float64 `json:"saliency"`
}

// ProfileLayer has an entry for each expert in each list.
type ProfileLayer struct {
	Layer  int     `json:"layer"`
	TopK   int     `json:"top_k"`
	Counts []int64 `json:"counts"`
	// SaliencySums adds, over an expert's tokens, its applied gate weight times the norm of its output.
	SaliencySums []float64 `json:"saliency_sums"`
	Tiers        []int     `json:"tiers"` // 1 hot, 2 warm, 3 cold
	// Saliency has each criterion's scores. It is for the user: --profile works them out from the counts and sums.
	Saliency map[string][]float64 `json:"saliency,omitempty"`
}

// ReadProfile reads a profile, or the one in a run's folder.
func ReadProfile(path string) (Profile, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, results.ProfileFile)
	}
	text, err := files.ReadText(path)
	if err != nil {
		return Profile{}, err
	}
	// These come first, since a newer file's other keys may not fit our types.
	var header struct {
		FormatVersion int    `json:"format_version"`
		Kind          string `json:"kind"`
	}
	var p Profile
	switch err := json.Unmarshal(text, &header); {
	case errors.As(err, new(*json.SyntaxError)):
		return p, fmt.Errorf("%s is damaged, or no JSON: %w", path, err)
	case header.Kind != ProfileKind || header.FormatVersion < 1:
		return p, fmt.Errorf("%s is no profile: name the %s that `moeval experts` or `moeval prune` writes",
			path, results.ProfileFile)
	case header.FormatVersion > ProfileFormatVersion:
		return p, fmt.Errorf("%s has format version %d, and this moeval reads up to %d: update moeval",
			path, header.FormatVersion, ProfileFormatVersion)
	}
	if err = json.Unmarshal(text, &p); err == nil {
		err = p.check()
	}
	if err != nil {
		return Profile{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return p, nil
}

func (p Profile) check() error {
	if len(p.Layers) == 0 {
		return errors.New("it has no layers")
	}
	for index, layer := range p.Layers {
		switch experts := len(layer.Counts); {
		case layer.Layer < 0 || index > 0 && layer.Layer <= p.Layers[index-1].Layer:
			return fmt.Errorf("layer %d is out of order", layer.Layer)
		case experts == 0 || len(layer.SaliencySums) != experts || len(layer.Tiers) != experts:
			return fmt.Errorf("layer %d needs a count, a saliency sum and a tier for each expert", layer.Layer)
		case slices.Min(layer.Counts) < 0 || slices.Min(layer.SaliencySums) < 0:
			return fmt.Errorf("layer %d has a count or a saliency below 0", layer.Layer)
		case slices.Min(layer.Tiers) < 1 || slices.Max(layer.Tiers) > 3:
			return fmt.Errorf("layer %d has a tier that is not 1, 2 or 3", layer.Layer)
		}
	}
	return nil
}
