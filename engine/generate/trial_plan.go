package generate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/internal/budget"
)

// This file runs one model on one prompt under several KV-cache profiles, beside the dense cache.
//
// The context is prefilled once, densely. Each profile then packs its own copy of the cache, and everything after
// the context reads that copy. Forced and Generated tokens have different types, so that a task cannot be scored on
// tokens that the profile did not write.

// TrialPlan is checked against the model and the memory, without reading any weights.
type TrialPlan struct {
	// Paged lists the layers whose caches are paged. The others keep their state as it is, and it is not counted.
	Paged []int
	// Unpaged says why the other layers are not, by kind of token mixer.
	Unpaged map[string][]int
	// HalfBytes is what one position takes in the paged layers as float16.
	HalfBytes int64
	// Rotates says that some paged head has a size that paging.Settings.Rotate applies to.
	Rotates bool

	model           llm.Model
	vocabulary      int
	options         Options
	longest         int
	activationBytes int
	spare           int64
}

// stepTokens bound a step's scratch, and forcedTokens its logits.
const stepTokens, forcedTokens = 1024, 32

// NewTrialPlan plans for trials of up to longest tokens in all, under a number of profiles besides the dense one.
func NewTrialPlan(model llm.Model, vocabulary int, options Options, longest, profiles int) (*TrialPlan, error) {
	p := &TrialPlan{
		model: model, vocabulary: min(vocabulary, model.Network.Head.Rows), options: options.OnHost(),
		longest: longest, Unpaged: map[string][]int{},
	}
	var kinds []string
	for index := range model.Network.Layers {
		layer := &model.Network.Layers[index]
		if a := layer.Pageable(longest); a != nil {
			p.Paged, p.HalfBytes = append(p.Paged, index), p.HalfBytes+int64(2*a.KeyValueHeads*(a.KeySize+a.ValueSize))
			p.Rotates = p.Rotates || a.KeySize%64 == 0
			continue
		}
		if layer.Mixer == nil {
			continue
		}
		kind := describe(layer.Mixer)
		p.Unpaged[kind] = append(p.Unpaged[kind], index)
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	if p.Paged == nil {
		return nil, fmt.Errorf("the cache of %s cannot be paged at %d tokens: no layer keeps and reads a key and a "+
			"value for each position and head; it has %s",
			model.Name, longest, strings.Join(kinds, ", and "))
	}
	return p, p.fit(profiles)
}

func describe(mixer blocks.Mixer) string {
	attention, is := mixer.(*blocks.Attention)
	if is && attention.SharedAt > 0 {
		return "keys and values that layers share"
	}
	if is && attention.KeySize != attention.ValueSize {
		return "keys and values of different sizes"
	}
	switch kind := mixer.Kind(); kind {
	case "CSA", "HCA":
		return "compressed attention (" + kind + ")"
	case "Conv":
		return "short convolutions"
	case "MLA":
		return "latent attention (MLA)"
	case "SWA":
		return "sliding windows (SWA)"
	case "GDN", "KDA", "SSM":
		return "a recurrent state (" + kind + ")"
	}
	return "sparse attention with an indexer"
}

func (p *TrialPlan) fit(profiles int) error {
	dev, step := p.options.Rehearsal(), min(stepTokens, p.longest)
	rows := min(step, forcedTokens)
	rehearse(dev, p.model, rows, [2]int{0, step})
	dense := int64(rehearse(dev, p.model, rows, [2]int{p.longest - step, step}).Bytes())
	own := int64(rehearse(dev, p.model, 0, [2]int{0, 1}).Bytes()) // what no copy shares: its states and open pages
	activations, workers := dev.Needs()

	// A profile is counted as float16 with bounds, one of them as float32, and the collector takes a quarter more.
	caches := dense + int64(profiles+2)*(2*own+p.HalfBytes*int64(p.longest)*9/8)
	needed := p.options.Reserved + int64(activations+workers) + caches*5/4 + int64(4*forcedTokens*p.vocabulary*2)
	if needed > p.options.Memory {
		return &budget.Error{
			Needed: needed, Budget: p.options.Memory,
			Needs: fmt.Sprintf("%d profiles at %d tokens need", profiles, p.longest), Advice: "fewer profiles",
		}
	}
	p.activationBytes, p.spare = activations, p.options.Memory-needed
	return nil
}

// Open returns a runner, which must be closed.
func (p *TrialPlan) Open(ctx context.Context) (*TrialRunner, error) {
	dev, err := p.options.OpenDevice(ctx, p.activationBytes)
	if err != nil {
		return nil, err
	}
	r := &TrialRunner{TrialPlan: p, dev: dev}
	if spare := p.spare - p.model.FileBytes; spare >= 0 {
		packed, _ := choosePacked(dev, p.model.Network, spare)
		if err := dev.KeepResident(packed); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}
