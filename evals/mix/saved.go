package mix

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	mixdoc "github.com/moeval/moeval/results/mix"
	"github.com/moeval/moeval/results/page"
)

// This file takes what the user already has in place of a pass: an imatrix, or an earlier run's sensitivities.

// readGiven comes before the models are opened, so that a mistyped name does not wait for a download.
func (s *Search) readGiven() (err error) {
	text, path := s.settings.Calibration, s.settings.Imatrix
	if s.Sensitivities == "" {
		if err := kld.Check(text.Data, task.OwnProtocol, text.Limit); err != nil || path == "" {
			return err
		}
		if s.imatrix, err = imatrix.Read(path); err != nil {
			return err
		}
		for index, name := range s.imatrix.Datasets { // since the run's copy is often published
			s.imatrix.Datasets[index] = page.LastElement(name)
		}
		return nil
	}
	if text.Data != nil || path != "" {
		return errors.New("--sensitivities takes the place of --calibration and --imatrix: leave those out")
	}
	if s.sensitivities, path, err = mixdoc.ReadSensitivities(s.Sensitivities); err != nil {
		return err
	}
	if s.imatrix, err = imatrix.Read(path); err != nil {
		return err
	}
	if s.imatrix.Fingerprint() != s.sensitivities.ImatrixFingerprint {
		return fmt.Errorf("%s is not the imatrix with which the sensitivities beside it were measured", path)
	}
	return nil
}

// warnOfImatrixText goes by names, which are all that a given imatrix keeps of its text.
func (s *Search) warnOfImatrixText() {
	if s.NoMeasure || s.sensitivities.GivenImatrix == nil {
		return
	}
	for _, data := range s.work.Data {
		if name := page.LastElement(data.Source); slices.Contains(s.imatrix.Datasets, name) {
			s.warnOfMixes(fmt.Sprintf("the imatrix was collected on %s, which is also the name of the data: "+
				"if they are the same text, the KLD is lower than it would be on other text", name))
			return
		}
	}
}

// checkSaved holds an earlier run's sensitivities to the ref and to the data.
func (s *Search) checkSaved(ctx context.Context, c *evals.Comparison) error {
	saved, ref := s.sensitivities, c.Models.Models[0]
	foreign := fmt.Errorf("the sensitivities in %s are of other weights (%s) than the ref's: "+
		"leave out --sensitivities, and they are measured again", s.Sensitivities, saved.Model)
	if saved.RefFingerprint != ref.Fingerprint {
		return foreign
	}
	identity, err := ref.Stored.Complete(ctx, s.settings.Threads, llm.Identity(saved.Weights))
	if err != nil {
		return err
	}
	if same, known := saved.Weights.Same(results.Weights(identity)); known && !same {
		return foreign
	}
	klds := savedKLDs(saved)
	for _, tensor := range s.ref.Tensors {
		if _, known := klds[tensor.Name]; !known && s.probes[tensor].Format != nil {
			return fmt.Errorf("the sensitivities in %s lack %s: leave out --sensitivities, and they are measured again",
				s.Sensitivities, tensor.Name)
		}
	}
	s.sharesSample(c, saved.Calibration)
	if saved.Sketch == nil {
		return nil
	}
	return s.checkApart(task.OverlapWithSketch(c.Work.Passages(), *saved.Sketch))
}

func savedKLDs(saved *mixdoc.Sensitivities) map[string]float64 {
	klds := map[string]float64{}
	for _, tensor := range saved.Tensors {
		if tensor.ProbeKLD != nil {
			klds[tensor.Name] = *tensor.ProbeKLD
		}
	}
	return klds
}
