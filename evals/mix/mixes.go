package mix

import (
	"context"
	"fmt"

	"github.com/moeval/moeval/engine/mixing"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/results/label"
	mixdoc "github.com/moeval/moeval/results/mix"
)

// This file makes each mix a coder of the comparison, and then a file.

// planned is the mix for one size. Its File has no Mix until that is chosen.
type planned struct {
	mixing.File
	size  Size
	model int // among the comparison's
}

// addMixes gives each a network of the right shape, so that the comparison can be planned.
func (s *Search) addMixes() error {
	for _, size := range s.Sizes {
		network, err := s.ref.Network(s.probes)
		if err != nil {
			return err
		}
		model := s.Models.Models[0]
		model.Model = stream.Model{
			Name: mixdoc.ModelPrefix + s.label(size), Network: network, Shared: network.Head.Rows, Encoding: "unchosen",
		}
		model.View, model.Activations = true, nil
		own := &planned{size: size, model: len(s.Models.Models)}
		own.Name = fmt.Sprintf("%s-mix-%s.gguf", label.Title(evals.NamedPath(s.settings.Ref)), s.label(size))
		s.mixes, s.Models.Models = append(s.mixes, own), append(s.Models.Models, model)
	}
	if !s.ref.IsGGUF() {
		s.warnOfMixes("the ref is safetensors, so the tensors' names and sizes are those that llama.cpp's converter " +
			"is expected to give, without the file's header: for exact sizes, name the model's BF16 GGUF file")
	}
	return nil
}

// warnOfMixes gives a warning that does not bear on the other coders.
func (s *Search) warnOfMixes(warning string) {
	if len(s.mixes) == len(s.Models.Models)-1 {
		s.work.Warnf("%s", warning)
		return
	}
	for _, own := range s.mixes {
		s.work.Warnf("%s: %s", s.Models.Models[own.model].Name, warning)
	}
}

// identifyMixes gives them, and the views that the search's imatrix will round, fingerprints of all that decides them.
func (s *Search) identifyMixes() {
	inputs := []any{s.sensitivities.Fingerprint, s.Types}
	for _, pin := range s.Pins {
		inputs = append(inputs, pin.Text)
	}
	for _, donor := range s.ref.Donors {
		inputs = append(inputs, donor.Fingerprint)
	}
	for index := 1; index < s.mixes[0].model; index++ {
		if coder := &s.Models.Models[index]; coder.View {
			coder.Fingerprint = digest(coder.Fingerprint, s.sensitivities.Fingerprint)
		}
	}
	for _, own := range s.mixes {
		model := &s.Models.Models[own.model]
		model.Fingerprint = digest(model.Fingerprint, model.Name, inputs)
		own.Fingerprint = model.Fingerprint
	}
}

// choose solves for one size, and puts the result in the place of its coder.
func (s *Search) choose(own *planned, p *prices) (mixdoc.Mix, error) {
	own.Mix = mixing.Mix{}
	for index, part := range s.parts {
		part.fill(own.Mix, s.ref, s.budgetOf(index, own.size), p.cost)
	}
	model, described := &s.Models.Models[own.model], s.describe(own, p)
	network, err := s.ref.Network(own.Mix)
	if err != nil {
		return described, err
	}
	*model.Network, model.Encoding = *network, digest(described.Recipe(), s.sensitivities.ImatrixFingerprint)
	model.Weights, model.Bytes = network.Size()
	model.WholeBytes = described.Bytes
	if !s.ref.IsGGUF() {
		model.Bytes, model.WholeBytes = described.Bytes, 0
	}
	return described, nil
}

func (s *Search) describe(own *planned, p *prices) mixdoc.Mix {
	described := mixdoc.Mix{
		Model: s.Models.Models[own.model].Name, Size: own.size.Text, FileName: own.Name,
		Bytes: s.ref.FixedBytes, ExpertsBytes: s.ref.FixedExpertsBytes,
	}
	if s.ExpertsSize != nil {
		described.ExpertsSize = new(s.ExpertsSize.Text)
	}
	described.FileTypeID, described.FileType = own.Mix.FileType()
	for _, tensor := range s.ref.Tensors {
		choice := own.Mix[tensor]
		described.Tensors = append(described.Tensors, mixdoc.Choice{
			Name: tensor.Name, Pattern: s.ref.Pattern(tensor), Type: choice.Format.Name, From: donorName(choice),
			Bytes: tensor.BytesAs(choice), Pinned: s.pinned[tensor],
		})
		described.Bytes += s.ref.Padded(tensor, choice)
		if tensor.IsExperts() {
			described.ExpertsBytes += s.ref.Padded(tensor, choice)
		}
		described.PredictedKLD += p.predict(tensor, choice)
	}
	described.BitsPerWeight = 8 * float64(described.Bytes) / float64(s.ref.Weights)
	described.Bytes += s.ref.HeaderBytes
	return described
}

func (s *Search) checkWrite() error {
	if s.Write == "" {
		return nil
	}
	var files []mixing.File
	bytes := make([]int64, len(s.mixes))
	for number, own := range s.mixes {
		files = append(files, own.File)
		for index, part := range s.parts {
			bytes[number] += part.mostBytes(s.ref, s.budgetOf(index, own.size))
		}
	}
	return s.ref.CheckWrite(s.Write, files, bytes)
}

// WriteFiles saves each mix, after Run, and tells wrote of each file that is whole.
func (s *Search) WriteFiles(ctx context.Context, wrote func(model, path string)) error {
	s.settings.Phase(writingPhase)
	for index, own := range s.mixes {
		progress := func(done float64) { s.settings.Progress((float64(index)+done)/float64(len(s.mixes)), own.Name) }
		path, err := s.ref.Write(ctx, s.Write, own.File, s.settings.Threads, progress)
		if err != nil {
			return fmt.Errorf("%s was not written: %w", own.Name, err)
		}
		wrote(s.Models.Models[own.model].Name, path)
	}
	return nil
}

func donorName(choice mixing.Choice) *string {
	if choice.From == nil {
		return nil
	}
	return new(choice.From.Name)
}
