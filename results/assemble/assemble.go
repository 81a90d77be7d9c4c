package assemble

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results"
)

// fewSequences is the count below which intervals are still given, with a warning.
const fewSequences = 8

// Folder computes the content of a run's folder: the document, the tokens with their benchmarks, the samples,
// and of the Run only its warnings, about figures that the data support poorly.
func Folder(in Input) (results.Folder, error) {
	if len(in.Benchmarks) == 0 {
		in.Benchmarks = []Benchmark{{Name: results.KLD}}
	}
	if err := check(in); err != nil {
		return results.Folder{}, err
	}
	folder := results.Folder{Document: results.Document{
		FormatVersion:          results.FormatVersion,
		Model:                  in.Coder.Name,
		BaseModel:              in.Ref.Name,
		Hardware:               in.Hardware,
		LayersEvaluated:        len(in.Layers),
		ShardsEvaluated:        in.Shards,
		Protocol:               in.Protocol,
		Precision:              in.Precision,
		SixteenBits:            in.SixteenBits,
		ModelBytes:             in.Coder.Bytes,
		ModelBitsPerWeight:     in.Coder.BitsPerWeight,
		BaseModelBytes:         in.Ref.Bytes,
		BaseModelBitsPerWeight: in.Ref.BitsPerWeight,
		ModelFileBytes:         in.Coder.FileBytes,
		BaseModelFileBytes:     in.Ref.FileBytes,
		BaseModelIsLogits:      in.Ref.IsLogits,
		ModelActivations:       in.Coder.Activations,
		BaseModelActivations:   in.Ref.Activations,
		KeptExperts:            in.KeptExperts,
		DifferingSettings:      in.DifferingSettings,
	}}
	if in.Uncompared {
		folder.Document.LayersEvaluated = 0
	}
	for index, benchmark := range in.Benchmarks {
		part, share := in.part(index)
		if err := checkPart(part, index); err != nil {
			return results.Folder{}, err
		}
		block, warnings := measured(part, index)
		more, err := addBenchmark(&folder, block, part, benchmark)
		if err != nil {
			return results.Folder{}, fmt.Errorf("%s: %w", benchmark.Name, err)
		}
		prefix := ""
		if len(in.Benchmarks) > 1 {
			prefix, block.TimeShare = benchmark.Name+": ", &share
		}
		for _, warning := range slices.Concat(more, warnings) {
			folder.Run.Warnings = append(folder.Run.Warnings, prefix+warning)
		}
		if len(folder.Tokens) == 0 {
			folder.Tokens = part.Tokens
		} else {
			folder.Tokens = append(folder.Tokens, part.Tokens...)
		}
	}
	folder.Document.Caveats = caveat.Among(folder.Run.Warnings)
	if _, err := folder.Document.MarshalJSON(); err != nil {
		return results.Folder{}, fmt.Errorf("the result of %s: %w", in.Coder.Name, err)
	}
	return folder, nil
}

// measured makes a block of all that comes from a benchmark's tokens and layers.
func measured(in Input, benchmark int) (block *results.Block, warnings []string) {
	headline := in.headline(in.Benchmarks[benchmark])
	block = &results.Block{
		Mode:           "probe",
		DataSource:     cmp.Or(in.Benchmarks[benchmark].DataSource, in.DataSource),
		TotalSequences: len(in.Sequences),
		ScoredTokens:   len(in.Tokens),
		WallSeconds:    in.WallSeconds,
		Attribution:    in.Attribution,
		Layers:         layers(headline),
		WorstTokens:    worstTokens(headline),
	}
	for _, sequence := range in.Sequences {
		block.TotalTokens += len(sequence.IDs)
	}
	if len(in.Tokens) == 0 {
		return block, nil
	}
	addSpeeds(block)
	scored := sum(headline.Tokens, everyToken)
	block.Divergence = scored.divergence(in.Seed)
	block.ByPosition, block.ByConfidence = ByPosition(headline.Tokens), byConfidence(headline.Tokens)
	block.LowerBound, block.TopK = in.TopK > 0, in.TopK
	if !in.Ref.IsLogits { // which does not say which ids are padding
		block.ExcludedMassCoder, block.ExcludedMassRef = in.Coder.ExcludedMass, in.Ref.ExcludedMass
	}
	if len(headline.Sequences) < len(in.Sequences) {
		block.Headline = &results.Headline{
			Sequences: len(headline.Sequences), ScoredTokens: len(headline.Tokens), Perplexity: block.Overall,
		}
		block.Overall = sum(in.Tokens, everyToken).perplexity()
	}
	block.SettingsEffect = settingsEffect(headline, block.MeanKLD)
	if in.Protocol == ProtocolLlamaCpp {
		block.LlamaCpp = llamaCpp(in.Tokens)
	}
	warnings = slices.Concat(sizeWarnings(len(scored.kld)), addDomains(block, in), misfitWarnings(in, block))
	warnings = append(warnings, addTiers(block, in, benchmark, len(headline.Sequences))...)
	if in.Uncompared && len(in.Layers) > 0 {
		block.Layers, block.MoESeconds, block.MoELayerTokensPerSecond = []results.Layer{}, nil, nil
		warnings = append(warnings, caveat.NoLayers)
	}
	return block, warnings
}

// addBenchmark adds the problems to a block, and the block and its samples to the folder.
func addBenchmark(
	folder *results.Folder, block *results.Block, in Input, benchmark Benchmark,
) (warnings []string, err error) {
	var problems []Problem
	var attempts []Attempt
	switch benchmark.Name {
	case results.KLD:
		folder.Document.KLD = block
		if benchmark.Replies != nil {
			warnings = addReplies(folder, block, *benchmark.Replies)
		}
		return warnings, nil
	case results.AIME2025:
		problems, attempts, err = aime(benchmark)
	case results.LiveCodeBench:
		attempts, err = codeAttempts(benchmark)
	case results.LongBench:
		attempts = benchmark.Generation.Attempts
	}
	if err != nil {
		return nil, err
	}
	rows := addTask(block, attempts)
	if benchmark.Generation != nil {
		warnings = addGeneration(block, in, benchmark, rows)
		folder.Samples = append(folder.Samples, samples(benchmark)...)
	}
	switch benchmark.Name {
	case results.AIME2025:
		addAIME(&folder.Document, block, problems, attempts, rows)
	case results.LiveCodeBench:
		addLCB(&folder.Document, block, benchmark.Window, attempts, rows)
	case results.LongBench:
		err = addLongBench(&folder.Document, block, benchmark.Generation, rows)
	}
	return warnings, err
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

func sizeWarnings(sequences int) []string {
	switch {
	case sequences == 1:
		return []string{"all scored tokens come from one sequence, so there are no intervals: use more data"}
	case sequences < fewSequences:
		const format = "the intervals rest on only %d sequences, so they are rough: use more data"
		return []string{fmt.Sprintf(format, sequences)}
	}
	return nil
}

// misfitWarnings stands in for the check of tokenizers that a logits file does not allow.
func misfitWarnings(in Input, block *results.Block) []string {
	const mostKLD = 3 // in nats; a quant that still writes sense stays well below it
	if !in.Ref.IsLogits || block.MeanKLD <= mostKLD {
		return nil
	}
	return []string{in.Coder.Name + ": its predictions have little in common with the logits file's, " +
		"so either it is broken, or the file is another model's"}
}
