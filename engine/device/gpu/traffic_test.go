//go:build gpu

package gpu

import (
	"maps"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// wholeFamilies have a shader for every operation.
var wholeFamilies = []string{"qwen3_moe", "qwen3_5_moe_text", "deepseek_v3"}

// crossingOnce returns the bytes that it takes to decode a matrix on the card. Those must be its stored bytes, or else
// a float32 for each weight.
func crossingOnce(t *testing.T, w *workspace, matrix *device.Matrix) int64 {
	defer w.Release(w.Mark())
	before := w.backend.Traffic().Bytes[Weights]
	matrix.Decode(w)
	bytes := w.backend.Traffic().Bytes[Weights] - before
	if bytes != matrix.Bytes && bytes != 4*int64(matrix.Rows*matrix.Columns) {
		t.Errorf("%s has %d bytes, and %d cross", matrix.Name, matrix.Bytes, bytes)
	}
	return bytes
}

// allowances returns, by the matrices' names, the least and the most bytes that may cross in a wave of some tokens.
func allowances(t *testing.T, ref, coder *blocks.Network, tokens int) (least, most map[string]int64) {
	w := openDevice(t.Context(), t, backendFor(t, Tuning{}), 96<<20)
	least, most = map[string]int64{}, map[string]int64{}
	for _, network := range []*blocks.Network{ref, coder} {
		for _, matrix := range network.Matrices() {
			once := crossingOnce(t, w, matrix)
			if matrix == network.Embedding {
				most[matrix.Name] += once / int64(matrix.Rows) * int64(tokens)
			}
			switch {
			case matrix == coder.Head: // which is read again to rank a few tokens
				least[matrix.Name] += once
				most[matrix.Name] += 2 * once
			case matrix.Role == device.Expert: // which no token may choose
				most[matrix.Name] += once
			case matrix != network.Embedding || matrix == network.Head:
				least[matrix.Name] += once
				most[matrix.Name] += once
			}
		}
	}
	evalstest.Must(t, w.Err())
	return least, most
}

func TestOnlyWeightsRoutingAndStatisticsCross(t *testing.T) {
	for _, family := range wholeFamilies {
		t.Run(family, func(t *testing.T) {
			b, settings := backendFor(t, Tuning{}), evalstest.PairSettings(t, modeltest.Oracle(t, family, ""))
			settings.Backend = b
			first, traffic := evalstest.KLD(t, settings), b.Traffic()
			if b.FellBack() != nil || traffic.Bytes[Activations] != 0 {
				t.Errorf("%v fell back, and %d bytes of activations crossed", b.FellBack(), traffic.Bytes[Activations])
			}

			models, err := engine.Open(t.Context(), settings.Ref, settings.Coders, llm.Options{})
			evalstest.Must(t, err)
			defer func() { evalstest.Must(t, models.Close()) }()
			ref, coder := models.Models[0].Network, models.Models[1].Network
			tokens := len(first.Tokens) + first.Document.KLD.Measured().Sequences
			least, most := allowances(t, ref, coder, tokens)
			var named int64
			for _, name := range slices.Sorted(maps.Keys(most)) {
				crossed := traffic.Matrices[name]
				named += crossed
				if crossed < least[name] || crossed > most[name] {
					t.Errorf("%d bytes of %s crossed, want from %d to %d", crossed, name, least[name], most[name])
				}
			}
			if named != traffic.Bytes[Weights] {
				t.Errorf("%d bytes of weights crossed, of which %d are the models'", traffic.Bytes[Weights], named)
			}
			checkOtherCargo(t, traffic, ref, tokens)

			evalstest.Identical(t, "a second run", evalstest.KLD(t, settings), first)
		})
	}
}

// checkOtherCargo sees that no activations or logits cross under another name.
func checkOtherCargo(t *testing.T, traffic Traffic, network *blocks.Network, tokens int) {
	// For each token, routing is the choices of the ref, of the coder and of the look-ahead. Statistics are eight words
	// for each of a layer's two cosines and a flag for each model, and then a tally with the coder's best tokens.
	const layerWords, tallyWords = 2*8 + 2, 64
	routingWords, statisticsWords := 0, tallyWords+layerWords*(len(network.Layers)+1)
	for _, layer := range network.Layers {
		if router := layer.Router(); router != nil {
			routingWords += 3 * router.TopK
		}
	}
	for cargo, words := range map[Cargo]int{Routing: routingWords, Statistics: statisticsWords} {
		if bytes := traffic.Bytes[cargo]; bytes == 0 || bytes > int64(4*words*tokens) {
			t.Errorf("cargo %d took %d bytes for %d tokens, want at most %d for each", cargo, bytes, tokens, 4*words)
		}
	}
	t.Logf("%v bytes crossed for %d tokens", traffic.Bytes, tokens)
}
