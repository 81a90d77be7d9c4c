package assemble

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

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

func checkControl(in Input) error {
	switch {
	case len(in.ControlKLDs) == 0:
		return nil
	case len(in.DifferingSettings) == 0:
		return errors.New("the effect of its settings was measured, but none differs")
	case len(in.ControlKLDs) != len(in.Tokens):
		return fmt.Errorf("the effect of its settings was measured on %d of %d tokens",
			len(in.ControlKLDs), len(in.Tokens))
	}
	at := slices.IndexFunc(in.ControlKLDs, func(kld float64) bool { return !finite(kld) })
	if at >= 0 {
		return fmt.Errorf("at sequence %d, position %d, the ref's weights under its settings have a KLD of %v",
			in.Tokens[at].Sequence, in.Tokens[at].Position, in.ControlKLDs[at])
	}
	return nil
}
