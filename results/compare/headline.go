package compare

import (
	"math"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// mixesPassages reports whether the block is an AIME probe whose figures take in the built-in code passages, as
// those that the first release wrote do.
func (r *run) mixesPassages() bool {
	block := r.block
	if r.document.FormatVersion == 0 || block.AIME == nil || block.Divergence == nil || r.generates() {
		return false
	}
	return block.Headline == nil && block.AIME.Problems > 0 && block.TotalSequences > block.AIME.Problems
}

// headlineTokens returns those of a folder's tokens by which the run is ranked.
func (r *run) headlineTokens(tokens []results.Token) []results.Token {
	if len(r.document.Blocks()) > 1 {
		isOther := func(token results.Token) bool { return token.Benchmark != r.benchmark }
		tokens = slices.DeleteFunc(slices.Clone(tokens), isOther)
	}
	switch {
	case r.block.Headline != nil:
		return assemble.FirstSequences(tokens, r.block.Headline.Sequences)
	case r.mixesPassages():
		return assemble.FirstSequences(tokens, r.block.AIME.Problems)
	}
	return tokens
}

// separatePassages makes the entry's figures those of the problems alone: from their tokens, or without any, from
// their domains' keys. What cannot be made again is left out.
func (in *Inputs) separatePassages(r *run, tokens []results.Token) {
	e, problems := &r.entry, r.block.AIME.Problems
	isPassage := func(token results.WorstToken) bool { return token.Sequence >= problems }
	e.WorstTokens = slices.DeleteFunc(slices.Clone(e.WorstTokens), isPassage)
	e.MeanKLD, e.MeanKLDCI, e.Top1, e.Top1CI, e.Top5, e.Tail = nil, nil, nil, nil, nil, nil
	e.RMSDeltaP, e.Layers, e.Tiers = nil, nil, nil
	domains := firstDomains(r.block.Domains, problems)
	switch {
	case len(tokens) > 0:
		seed, _ := strconv.ParseUint(r.setting("seed"), 10, 64) // any seed gives right intervals
		d := assemble.Divergence(tokens, seed)
		e.Headline = &results.Headline{Sequences: problems, ScoredTokens: len(tokens), Perplexity: d.Overall}
		e.MeanKLD, e.MeanKLDCI, e.Top1, e.Top1CI, e.Top5 = &d.MeanKLD, d.MeanKLDCI, &d.Top1, d.Top1CI, &d.Top5
		e.RMSDeltaP = &d.RMSDeltaP
		e.Tail = []TailPoint{
			{Percent: 50, KLD: d.MedianKLD, CI: d.MedianKLDCI}, {Percent: 90, KLD: d.P90KLD, CI: d.P90KLDCI},
			{Percent: 99, KLD: d.P99KLD, CI: d.P99KLDCI}, {Percent: 99.9, KLD: d.P999KLD, CI: d.P999KLDCI},
			{Percent: 100, KLD: d.MaxKLD},
		}
	case domains != nil:
		d := meanOf(domains)
		e.Headline = &results.Headline{Sequences: problems, ScoredTokens: d.ScoredTokens, Perplexity: d.Perplexity}
		e.MeanKLD, e.MeanKLDCI, e.Top1, e.Top1CI = &d.MeanKLD, d.MeanKLDCI, &d.Top1, d.Top1CI
	}
	in.warnf("%s: its run mixed the built-in code passages into its figures, so those of the problems are worked out "+
		"again as far as its files allow, and its layers and tiers are left out", e.Source)
}

// firstDomains returns the first domains that together have so many sequences, or nil if there are none such.
func firstDomains(domains []results.Domain, sequences int) []results.Domain {
	for i, domain := range domains {
		sequences -= domain.Sequences
		if sequences == 0 && domain.ScoredTokens > 0 {
			return domains[:i+1]
		}
	}
	return nil
}

// meanOf joins domains, each weighed by its tokens. Of several, the result has no intervals.
func meanOf(domains []results.Domain) (all results.Domain) {
	if len(domains) == 1 {
		return domains[0]
	}
	for _, domain := range domains {
		all.ScoredTokens += domain.ScoredTokens
	}
	coderLoss, refLoss := 0.0, 0.0 // means, in nats
	for _, domain := range domains {
		weight := float64(domain.ScoredTokens) / float64(max(all.ScoredTokens, 1))
		all.MeanKLD += weight * domain.MeanKLD
		all.Top1 += weight * domain.Top1
		coderLoss += weight * math.Log(domain.Coder)
		refLoss += weight * math.Log(domain.Ref)
	}
	all.Coder, all.Ref = math.Exp(coderLoss), math.Exp(refLoss)
	all.Delta = all.Coder - all.Ref
	return all
}
