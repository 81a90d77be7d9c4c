package assemble

import (
	"fmt"

	"github.com/moeval/moeval/results"
)

// Below these counts a figure is still given, with a warning.
const (
	fewSequences = 8
	fewTokens    = 10_000 // ten tokens beyond the 99.9 % point
)

// Folder computes the content of a run's folder: the document, the tokens with their benchmarks, the samples,
// and of the Run only its warnings.
func Folder(in Input) (results.Folder, error) {
	document, warnings, err := Document(in)
	return results.Folder{Document: document, Tokens: in.Tokens, Run: results.Run{Warnings: warnings}}, err
}

// Document computes every figure, and returns warnings about those that the data support poorly.
func Document(in Input) (results.Document, []string, error) {
	if err := check(in); err != nil {
		return results.Document{}, nil, err
	}
	block := &results.Block{
		Mode:           "probe",
		DataSource:     in.DataSource,
		TotalSequences: len(in.Sequences),
		ScoredTokens:   len(in.Tokens),
		WallSeconds:    in.WallSeconds,
		Divergence:     &results.Divergence{ExcludedMassCoder: in.Coder.ExcludedMass, ExcludedMassRef: in.Ref.ExcludedMass},
		Layers:         layers(in),
		WorstTokens:    worstTokens(in),
	}
	for _, sequence := range in.Sequences {
		block.TotalTokens += len(sequence.IDs)
	}
	addSpeeds(block)
	scored := sum(in.Tokens, func(results.Token) bool { return true })
	addDivergence(block, in, scored)
	warnings := sizeWarnings(len(scored.values), scored.tokens)
	warnings = append(warnings, addDomains(block, in)...)
	warnings = append(warnings, addTiers(block, in)...)
	if in.Protocol == ProtocolLlamaCpp {
		block.LlamaCpp = llamaCpp(in.Tokens)
	}

	document := results.Document{
		FormatVersion:          results.FormatVersion,
		Model:                  in.Coder.Name,
		BaseModel:              in.Ref.Name,
		Hardware:               in.Hardware,
		LayersEvaluated:        len(in.Layers),
		ShardsEvaluated:        in.Shards,
		Protocol:               in.Protocol,
		Precision:              in.Precision,
		ModelBytes:             in.Coder.Bytes,
		ModelBitsPerWeight:     in.Coder.BitsPerWeight,
		BaseModelBytes:         in.Ref.Bytes,
		BaseModelBitsPerWeight: in.Ref.BitsPerWeight,
	}
	if len(in.Problems) == 0 {
		document.KLD = block
	} else {
		document.AIME, document.AIMEProblems = block, problems(in.Problems)
		block.AIME, block.Flips = score(document.AIMEProblems)
	}
	if _, err := document.MarshalJSON(); err != nil {
		return results.Document{}, nil, fmt.Errorf("the result of %s: %w", in.Coder.Name, err)
	}
	return document, warnings, nil
}

func addSpeeds(block *results.Block) {
	moeLayers, seconds := 0, 0.0
	for _, layer := range block.Layers {
		seconds += layer.MoESeconds
		if layer.MoE {
			moeLayers++
		}
	}
	if len(block.Layers) > 0 {
		block.MoESeconds = &seconds
	}
	if moeLayers > 0 && seconds > 0 {
		block.MoELayerTokensPerSecond = new(float64(block.TotalTokens) * float64(moeLayers) / seconds)
	}
	if block.WallSeconds > 0 {
		block.TokensPerSecond = new(float64(block.TotalTokens) / block.WallSeconds)
	}
}

func sizeWarnings(sequences, tokens int) (warnings []string) {
	switch {
	case sequences == 1:
		warnings = append(warnings,
			"all scored tokens come from one sequence, so there are no intervals: use more data")
	case sequences < fewSequences:
		warnings = append(warnings, fmt.Sprintf(
			"the intervals rest on only %d sequences, so they are rough: use more data", sequences))
	}
	if tokens < fewTokens {
		warnings = append(warnings, fmt.Sprintf(
			"the 99.9 %% point of the KLD is rough with %d scored tokens: it needs %d", tokens, fewTokens))
	}
	return warnings
}
