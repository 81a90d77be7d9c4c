package assemble

import (
	"fmt"
	"math"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// sums holds each per-token quantity by sequence, for the sequences that have scored tokens.
type sums struct {
	kld, top1, top5, coderLoss, refLoss, squaredDeltaP []metrics.Cluster
	tokens                                             int

	all   []results.Token
	slots map[int32]int // of each sequence among the clusters
}

func sum(tokens []results.Token, keep func(results.Token) bool) sums {
	slots := map[int32]int{}
	s := sums{all: tokens, slots: slots}
	for _, token := range tokens {
		if !keep(token) {
			continue
		}
		slot, known := slots[token.Sequence]
		if !known {
			slot = len(slots)
			slots[token.Sequence] = slot
		}
		add := func(clusters *[]metrics.Cluster, value float64) {
			if !known {
				*clusters = append(*clusters, metrics.Cluster{})
			}
			(*clusters)[slot].Sum += value
			(*clusters)[slot].Count++
		}
		deltaP := math.Exp(token.CoderLogProb) - math.Exp(token.RefLogProb)
		add(&s.kld, token.KLD)
		add(&s.top1, hundredIf(token.Rank == 1))
		add(&s.top5, hundredIf(token.Rank >= 1 && token.Rank <= 5))
		add(&s.coderLoss, -token.CoderLogProb)
		add(&s.refLoss, -token.RefLogProb)
		add(&s.squaredDeltaP, deltaP*deltaP)
		s.tokens++
	}
	return s
}

// klds returns those of the tokens by sequence, if all were summed.
func (s sums) klds() [][]float64 {
	values := make([][]float64, len(s.kld))
	for slot, cluster := range s.kld {
		values[slot] = make([]float64, 0, cluster.Count)
	}
	for _, token := range s.all {
		slot := s.slots[token.Sequence]
		values[slot] = append(values[slot], token.KLD)
	}
	return values
}

func hundredIf(condition bool) float64 {
	if condition {
		return 100
	}
	return 0
}

// mean returns a clustered mean and its interval, cut to the quantity's range.
func mean(clusters []metrics.Cluster, low, high float64) (float64, *metrics.Interval) {
	estimate := metrics.Mean(clusters)
	if estimate.Value < low { // as a KLD can be, by the rounding in a logits file
		return estimate.Value, estimate.CI
	}
	return estimate.Value, estimate.CI.Clamp(low, high)
}

func (s sums) perplexity() results.Perplexity {
	coder, ref := metrics.Perplexity(s.coderLoss), metrics.Perplexity(s.refLoss)
	delta := metrics.PerplexityDifference(s.coderLoss, s.refLoss)
	return results.Perplexity{
		Coder: coder.Value, CoderCI: coder.CI, Ref: ref.Value, RefCI: ref.CI, Delta: delta.Value, DeltaCI: delta.CI,
	}
}

// divergence needs sums over every token. seed is the bootstrap's.
func (s sums) divergence(seed uint64) *results.Divergence {
	d := &results.Divergence{Overall: s.perplexity()}
	d.MeanKLD, d.MeanKLDCI = mean(s.kld, 0, math.MaxFloat64)
	d.Top1, d.Top1CI = mean(s.top1, 0, 100)
	d.Top5, d.Top5CI = mean(s.top5, 0, 100)

	root := func(square float64) float64 { return 100 * math.Sqrt(square) }
	square, interval := mean(s.squaredDeltaP, 0, 1)
	d.RMSDeltaP, d.RMSDeltaPCI = root(square), interval.Map(root)

	points := metrics.Quantiles(s.klds(), []float64{0.5, 0.9, 0.99, 0.999}, seed)
	d.MedianKLD, d.MedianKLDCI = points[0].Value, points[0].CI
	d.P90KLD, d.P90KLDCI = points[1].Value, points[1].CI
	d.P99KLD, d.P99KLDCI = points[2].Value, points[2].CI
	d.P999KLD, d.P999KLDCI = points[3].Value, points[3].CI
	d.MaxKLD = s.all[0].KLD
	for _, token := range s.all {
		d.MaxKLD = max(d.MaxKLD, token.KLD)
	}
	return d
}

func addDomains(block *results.Block, in Input) (warnings []string) {
	var lone []string
	for _, name := range domainNames(in.Sequences) {
		s := sum(in.Tokens, func(token results.Token) bool { return token.Domain == name })
		if s.tokens == 0 {
			warnings = append(warnings, fmt.Sprintf("the domain %q has no scored tokens, and is left out", name))
			continue
		}
		if len(s.kld) == 1 && s.tokens < len(in.Tokens) {
			lone = append(lone, name)
		}
		domain := results.Domain{Name: name, ScoredTokens: s.tokens, Perplexity: s.perplexity()}
		domain.MeanKLD, domain.MeanKLDCI = mean(s.kld, 0, math.MaxFloat64)
		domain.Top1, domain.Top1CI = mean(s.top1, 0, 100)
		for _, sequence := range in.Sequences {
			if sequence.Domain == name {
				domain.Sequences++
			}
		}
		block.Domains = append(block.Domains, domain)
	}
	if len(lone) > 2 {
		return append(warnings, fmt.Sprintf("%q and %d more domains are one sequence each, so they have no intervals",
			lone[0], len(lone)-1))
	}
	for _, name := range lone {
		warnings = append(warnings, fmt.Sprintf("the domain %q is one sequence, so it has no intervals", name))
	}
	return warnings
}

func llamaCpp(tokens []results.Token) *results.LlamaCpp {
	row := func(i int) metrics.LlamaCppToken {
		t := &tokens[i]
		return metrics.LlamaCppToken{
			CoderLoss: -t.CoderLogProb, RefLoss: -t.RefLogProb, KLD: t.KLD, SameTop: t.Rank == 1,
		}
	}
	known := func(value float64) *float64 {
		if !finite(value) {
			return nil
		}
		return &value
	}
	figure := func(f metrics.LlamaCppFigure, scale float64) results.StandardError {
		return results.StandardError{Value: scale * f.Value, Error: known(scale * f.Error)}
	}
	points := func(percents, values []float64, scale float64) (list []results.Point) {
		for i, percent := range percents {
			list = append(list, results.Point{Percent: percent, Value: scale * values[i]})
		}
		return list
	}
	s := metrics.LlamaCpp(len(tokens), row)
	return &results.LlamaCpp{
		PPLCoder:      figure(s.PPLCoder, 1),
		PPLRef:        figure(s.PPLRef, 1),
		Correlation:   known(100 * s.Correlation),
		LogPPLRatio:   figure(s.LogRatio, 1),
		PPLRatio:      figure(s.Ratio, 1),
		PPLDifference: figure(s.Difference, 1),
		MeanKLD:       figure(s.KLD, 1),
		MeanDeltaP:    figure(s.DeltaP, 100),
		RMSDeltaP:     figure(s.RMSDeltaP, 100),
		SameTop:       figure(s.SameTop, 100),
		KLDPoints:     points(metrics.KLDPercents, s.KLDPoints, 1),
		DeltaPPoints:  points(metrics.DeltaPPercents, s.DeltaPPoints, 100),
	}
}

// settingsEffect is nil if the ref's weights did not run under the coder's settings. coderKLD is the coder's mean
// over the same tokens.
func settingsEffect(in Input, coderKLD float64) *results.SettingsEffect {
	if len(in.ControlKLDs) == 0 {
		return nil
	}
	var clusters []metrics.Cluster
	for i, token := range in.Tokens {
		if i == 0 || token.Sequence != in.Tokens[i-1].Sequence {
			clusters = append(clusters, metrics.Cluster{})
		}
		sequence := &clusters[len(clusters)-1]
		sequence.Sum += in.ControlKLDs[i]
		sequence.Count++
	}
	effect := &results.SettingsEffect{}
	effect.MeanKLD, effect.MeanKLDCI = mean(clusters, 0, math.MaxFloat64)
	if coderKLD > 0 {
		effect.Share = 100 * (effect.MeanKLD / coderKLD)
	}
	return effect
}
