// Package resultstest makes up plausible measurements, for the tests of all that shows or stores results.
package resultstest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// Shape says what to make up.
type Shape struct {
	Layers, Experts   int // no experts: a dense model
	Sequences, Length int
	Domains           []string
	Problems          int
	Damage            float64 // about the mean KLD; 0 is a model against itself
}

var words = []string{
	" the", " sum", " of", " 12", " is", " and", " x", " =", "\n", " return", "(", ")", ".", " 数学", " so", "\t",
}

// Input returns the same measurements for the same shape.
func Input(shape Shape) assemble.Input {
	random := rand.New(rand.NewPCG(1, 2))
	in := assemble.Input{
		Coder: assemble.Model{Name: "quant:Q4_0", Bytes: 810_000_000, BitsPerWeight: 4.85, ExcludedMass: new(0.0)},
		Ref: assemble.Model{
			Name: "example/tiny-moe", Bytes: 2_670_000_000, BitsPerWeight: 16, ExcludedMass: new(0.0),
		},
		Hardware: "a CPU <2 threads>", Shards: "1/1", Protocol: "moeval", Precision: "fast", DataSource: "sample",
		WallSeconds: 12,
		Decode: func(ids []int32) string {
			var text strings.Builder
			for _, id := range ids {
				text.WriteString(words[id])
			}
			return text.String()
		},
	}
	for range shape.Sequences {
		addSequence(&in, shape, random)
	}
	for range shape.Layers {
		addLayer(&in, shape, random)
	}
	var problems []assemble.Problem
	for i := range shape.Problems {
		answers := func(first int) []assemble.Answer {
			return []assemble.Answer{
				{Value: first, Probability: 0.6}, {Value: 7, Probability: 0.2}, {Value: 8, Probability: 0.1},
			}
		}
		gold := 100 + 13*i
		ref, coder := gold, gold
		if i%5 == 4 {
			ref, coder = gold+1, gold+1
		}
		if i%7 == 2 && shape.Damage > 0 {
			coder = gold + 2
		}
		problems = append(problems, assemble.Problem{
			ID: fmt.Sprintf("P%02d", i+1), Gold: gold, Ref: answers(ref), Coder: answers(coder),
			ProbeContext: "solution",
		})
	}
	if problems != nil {
		in.Benchmarks = []assemble.Benchmark{{Name: results.AIME2025, Problems: problems}}
	}
	return in
}

// WithSettings gives the coder two settings of its own, which cause a share, from 0 to 1, of every token's KLD.
func WithSettings(in assemble.Input, share float64) assemble.Input {
	in.DifferingSettings = []results.Setting{
		{Name: "expert groups (n_group)", Ref: "8", Coder: "none", Layers: []int{1, 2, 3}},
		{Name: "logit scale <b>", Ref: "6", Coder: "1"},
	}
	for _, token := range in.Tokens {
		in.ControlKLDs = append(in.ControlKLDs, share*token.KLD)
	}
	return in
}

func addSequence(in *assemble.Input, shape Shape, random *rand.Rand) {
	number := len(in.Sequences)
	sequence := assemble.Sequence{IDs: []int32{0}, Uncounted: shape.Problems > 0 && number >= shape.Problems}
	scale := shape.Damage * math.Exp(0.3*random.NormFloat64())
	if len(shape.Domains) > 0 {
		domain := number * len(shape.Domains) / shape.Sequences
		sequence.Domain, scale = shape.Domains[domain], scale/float64(1+domain)
	}
	for position := 1; position < shape.Length; position++ {
		id := random.Int32N(int32(len(words)))
		sequence.IDs = append(sequence.IDs, id)
		kld := 0.3 * scale * math.Exp(2*random.NormFloat64()) * random.Float64()
		loss := random.ExpFloat64()
		token := results.Token{
			Sequence: int32(number), Position: int32(position), Domain: sequence.Domain, Token: id, KLD: kld,
			RefLogProb: -loss, CoderLogProb: -math.Abs(loss + kld + math.Sqrt(kld)*random.NormFloat64()),
			RefTop1: id, CoderTop1: id, Rank: 1, RefTop1Prob: float32(math.Exp(-loss)),
		}
		if random.Float64() < 2*kld {
			token.CoderTop1, token.Rank = (id+1)%int32(len(words)), 2+random.Int32N(5)
		}
		in.Tokens = append(in.Tokens, token)
	}
	in.Sequences = append(in.Sequences, sequence)
}

func addLayer(in *assemble.Input, shape Shape, random *rand.Rand) {
	number := len(in.Layers)
	layer := assemble.Layer{Kind: "GQA", MoE: shape.Experts > 0, Seconds: 0.5, FeedForwardSeconds: 0.25}
	depth := (float64(number) + 0.5) / float64(shape.Layers)
	loss := min(0.3, shape.Damage) * (0.2 + math.Sin(2.6*depth)) * (0.8 + 0.4*random.Float64())
	for range shape.Sequences {
		noise := 0.5 + random.Float64()
		layer.StateCosineSums = append(layer.StateCosineSums, float64(shape.Length)*(1-0.4*loss*noise))
		layer.MoECosineSums = append(layer.MoECosineSums, float64(shape.Length)*(1-2*loss*noise))
	}
	layer.Routing = make([]assemble.Routing, 1)
	counts := &layer.Routing[0]
	for half := 0; half < min(2, shape.Sequences) && layer.MoE; half++ {
		for expert := range shape.Experts {
			count := int64(1000 * (1 + random.Float64()) * math.Exp(-3*depth*float64(expert)/float64(shape.Experts)))
			counts.Selections[half] = append(counts.Selections[half], count)
			if number > 0 {
				counts.Predicted[half] = append(counts.Predicted[half], count*2/3)
			}
		}
	}
	in.Layers = append(in.Layers, layer)
}

// Folder assembles measurements into the content of a run's folder.
func Folder(t testing.TB, in assemble.Input) results.Folder {
	t.Helper()
	folder, err := assemble.Folder(in)
	if err != nil {
		t.Fatal(err)
	}
	folder.Run = results.Run{
		FormatVersion: results.FormatVersion, Version: "0.1.0", Command: "kld",
		Arguments: []string{"kld", "--ref", "demo"},
		Started:   time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Settings: map[string]any{"ctx": 2048, "threads": 2},
		CPU: "a CPU", Kernels: "avx2", Warnings: folder.Run.Warnings,
		Fingerprints: results.Fingerprints{
			Ref: "aa", Coder: "bb", TokenIDs: "cc",
			Data: []results.DataFingerprint{{Source: "sample", Fingerprint: "dd"}},
		},
	}
	return folder
}
