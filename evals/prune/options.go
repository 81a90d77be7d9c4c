package prune

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/metrics/moe"
)

// Options are what a sweep takes beyond the settings of every evaluation.
type Options struct {
	Keep     []string // numbers of experts in each layer, or shares such as 75%
	Criteria []string

	// ExpertFormat names the format, of ExpertBits for a weight, that sizes are given in; "" for the checkpoint's.
	ExpertFormat string
	ExpertBits   float64

	// Device has only its name and its memory if the rest is to be Measured.
	Device       moe.Device
	Measured     bool
	CacheExperts int // in each layer; 0 for what the device's memory holds
	Lambda       float64
	Protect      int

	Rubric    string // a file, "none", or "" for the built-in tasks
	MaxTokens int    // of a response; 0 for each task's own limit

	Write string // the folder for the one variant's checkpoint, if any
}

// Variant is one way to prune.
type Variant struct{ Keep, Criterion string }

// Coder names the variant as a model.
func (v Variant) Coder() string { return "prune:" + v.Keep + "," + v.Criterion }

// Variants has each criterion at each size, once.
func (o Options) Variants() (variants []Variant) {
	for _, keep := range o.Keep {
		for _, criterion := range o.Criteria {
			variant := Variant{strings.TrimSpace(keep), strings.ToLower(strings.TrimSpace(criterion))}
			if !slices.Contains(variants, variant) {
				variants = append(variants, variant)
			}
		}
	}
	return variants
}

// Check refuses what is wrong whatever the model.
func (o Options) Check() error {
	variants := o.Variants()
	for _, variant := range variants {
		if !isAmount(variant.Keep) {
			return fmt.Errorf("--keep takes numbers of experts in each layer or shares, "+
				"such as 24,16 or 75%%,50%%, not %q", variant.Keep)
		} else if !slices.Contains(moe.Criteria, variant.Criterion) {
			return fmt.Errorf("--criterion takes some of %s, not %q",
				strings.Join(moe.Criteria, ", "), variant.Criterion)
		}
	}
	switch {
	case len(variants) == 0:
		return errors.New("a sweep needs a size in --keep, such as 24,16 or 75%,50%, and a --criterion")
	case !(o.Lambda >= 0 && o.Lambda <= math.MaxFloat32):
		return errors.New("--lambda must be a number from 0 up")
	case o.Protect < 0 || o.CacheExperts < 0 || o.MaxTokens < 0:
		return errors.New("--protect, --cache-experts and --max-tokens must not be below 0")
	case o.Write != "" && len(variants) > 1:
		return fmt.Errorf("--write saves one variant, and this sweep has %d: give one --keep and one --criterion",
			len(variants))
	}
	return nil
}

func isAmount(text string) bool {
	if share, isShare := strings.CutSuffix(text, "%"); isShare {
		percent, err := strconv.ParseFloat(share, 64)
		return err == nil && percent > 0 && percent <= 100
	}
	count, err := strconv.ParseUint(text, 10, 31)
	return err == nil && count > 0
}
