package mixing_test

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
)

func (s subject) planProbes(job *stream.Job) (*stream.Prober, error) {
	probes, err := s.ProbeModels()
	if err != nil {
		return nil, err
	}
	return job.PlanProbes(probes)
}

// probe returns each tensor's KLD, and the passes that those are said to take.
func (s subject) probe(t *testing.T, job *stream.Job) (klds map[string]float64, passes float64) {
	t.Helper()
	prober, err := s.planProbes(job)
	evalstest.Must(t, err)
	klds, err = prober.Run(t.Context())
	evalstest.Must(t, err)
	return klds, prober.Passes()
}

func TestEveryFamilyIsProbed(t *testing.T) {
	sequences := randomSequences(1, 18) // enough for DeepSeek V4 to compress some
	for _, family := range families(t, "ref") {
		ref := open(t, modeltest.Oracle(t, family, "ref"))
		collected := ref.collect(t, sequences)
		for name := range collected.Entries {
			if !strings.HasPrefix(name, "blk.") {
				t.Errorf("%s: the imatrix has %s, which llama-imatrix leaves out", family, name)
			}
		}
		_, err := ref.UseImatrix(collected)
		evalstest.Must(t, err)
		klds, passes := ref.probe(t, ref.job(sequences))
		if most := 2*len(ref.models[0].Network.Layers) + 20; passes > float64(most) {
			t.Errorf("%s: the probes take %.1f passes, want at most %d", family, passes, most)
		}
		for tensor := range ref.Probes() {
			// A sequence that is this short may hide nothing from an indexer.
			kld, tried := klds[tensor.Name]
			if !tried || !(kld < 10) || kld <= 0 && !strings.Contains(tensor.Name, "indexer") {
				t.Errorf("%s: %s has the KLD %v (tried: %v)", family, tensor.Name, kld, tried)
			}
		}
	}
}

// withFixedRouting writes a family's GGUF file with routers of zeros, whose choices no change can flip.
func withFixedRouting(t *testing.T, family string) string {
	model := modeltest.GGUF(t, family)
	for _, name := range model.Names() {
		if strings.HasSuffix(name, "ffn_gate_inp.weight") {
			model.SetValues(name, make([]float32, len(model.Values(name))))
		}
	}
	return model.Write()
}

func TestProbesAgreeWithViewsThatRoundTheSameTensors(t *testing.T) {
	// A fork adds up its tensors' changes, where a view also has the products of those. Tensors at several sites lack
	// the chance agreements of their changes too.
	const exact, oneBlock, severalSites = 1e-6, 0.1, 0.25
	sequences := randomSequences(2, 40)
	for family, tolerances := range map[string]map[string]float64{
		"llama": { // whose head is its embedding
			`blk\.1\.attn`: oneBlock, `blk\.2\.ffn`: oneBlock, `token_embd`: severalSites,
		},
		"granitemoe":  {`token_embd`: exact, `^output`: exact, `blk\.0\.ffn`: oneBlock},
		"gemma4_text": {`blk\.0\.attn`: oneBlock, `blk\.1\.attn`: oneBlock, `per_layer_token`: severalSites},
		"kimi_k3":     {`blk\.0\.(attn|ssm)`: oneBlock, `blk\.2\.ffn`: oneBlock},
		"deepseek_v4": {`blk\.0\.(hc_)?attn`: oneBlock, `blk\.1\.(hc_)?ffn`: oneBlock},
	} {
		path := withFixedRouting(t, family)
		ref := open(t, path)
		klds, _ := ref.probe(t, ref.job(sequences))
		for pattern, tolerance := range tolerances {
			var got, want float64
			var recipe string
			for tensor := range ref.Probes() {
				if regexp.MustCompile(pattern).MatchString(tensor.Name) {
					got += klds[tensor.Name]
					recipe += ref.Pattern(tensor) + "=q3_k\n"
				}
			}
			viewed := open(t, path, "quant:@"+evalstest.File(t, "recipe.txt", recipe))
			tokens := viewed.compare(t, sequences, viewed.models[1].Model)[0].Tokens
			for _, token := range tokens {
				want += token.KLD / float64(len(tokens))
			}
			t.Logf("%s, %s: the probes have %.4g, and the view %.4g", family, pattern, got, want)
			if !(math.Abs(got/want-1) <= tolerance) {
				t.Errorf("that is more than %v apart", tolerance)
			}
		}
	}
}

// spy is a backend that notes what the CPU is asked to compute.
type spy struct {
	cpu.Backend
	unpins       bool
	choices      map[string][][]int32 // of each call, by the experts' tensor
	multiplyAdds int                  // outside experts
}

type spiedDevice struct {
	device.Device
	*spy
}

func (s *spy) Open(ctx context.Context, settings device.Settings, room device.Room) (device.Device, error) {
	inner, err := s.Backend.Open(ctx, settings, room)
	return spiedDevice{inner, s}, err
}

func (s *spy) multiply(matrix *device.Matrix, tokens int) {
	s.multiplyAdds += tokens * matrix.Rows * matrix.Columns
}

func (d spiedDevice) Route(
	routing device.Routing, logits device.Tensor, router *device.Router, batch *device.Batch, prior *device.CachePrior,
) {
	routing.Pinned = routing.Pinned && !d.unpins
	d.Device.Route(routing, logits, router, batch, prior)
}

func (d spiedDevice) AddExperts(sums, input device.Tensor, experts device.Experts) {
	name := experts.Networks[0].Down.Weights.Tensor
	d.choices[name] = append(d.choices[name], slices.Clone(experts.Routing.Experts))
	d.Device.AddExperts(sums, input, experts)
}

func (d spiedDevice) Project(input device.Tensor, targets ...device.Target) {
	for _, target := range targets {
		d.multiply(target.Weights, input.Rows)
	}
	d.Device.Project(input, targets...)
}

func (d spiedDevice) AddGated(
	sums, input device.Tensor, network *device.Gated, activation device.Activation, weights device.Tensor,
) {
	for _, linear := range network.Linears() {
		d.multiply(linear.Weights, input.Rows)
	}
	d.Device.AddGated(sums, input, network, activation, weights)
}

func (d spiedDevice) CompareHeads(
	ref device.Head, coders []device.Head, rows, targets []int32, progress func(done float64),
) []device.Tally {
	d.multiply(ref.Weights, (1+len(coders))*len(rows))
	return d.Device.CompareHeads(ref, coders, rows, targets, progress)
}

func TestForksKeepTheRefsExperts(t *testing.T) {
	ref := open(t, modeltest.Oracle(t, "granitemoe", "ref.gguf"))
	for _, unpins := range []bool{false, true} {
		backend, job := &spy{unpins: unpins, choices: map[string][][]int32{}}, ref.job(randomSequences(2, 16))
		job.Backend = backend
		ref.probe(t, job)
		flips := 0
		for _, calls := range backend.choices {
			for index, expert := range slices.Concat(calls...) {
				if expert != calls[0][index%len(calls[0])] { // the ref goes first
					flips++
				}
			}
		}
		if (flips > 0) != unpins {
			t.Errorf("with pins ignored: %v, %d choices are not the ref's", unpins, flips)
		}
	}
}

func TestPassesCountWhatIsComputed(t *testing.T) {
	// The head is most of this model's work, as it is much of a small real one's.
	const vocabulary = 8192
	model := modeltest.Folder(t, "llama")
	rows := make([]int, vocabulary)
	model.Pick("model.embed_tokens.weight", rows)
	model.Config["vocab_size"] = vocabulary
	ref := open(t, model.Write())
	backend, job := new(spy), ref.job(randomSequences(4, 16))
	job.Backend = backend
	_, got := ref.probe(t, job)
	want := float64(backend.multiplyAdds) / float64(ref.Weights*stream.SizeOf(job.Sequences...).Tokens)
	// Passes also counts the comparing of logits, which takes as long as the products of so narrow a head.
	t.Logf("the probes are said to take %.1f passes, and their products are those of %.1f", got, want)
	if got < 0.8*want || got > 1.6*want {
		t.Error("those are too far apart")
	}
}
