package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

// Far above any real count, these bound the work that a faulty setting can ask for.
const mostStreams, mostRounds = 64, 1000

// mixStreams connects the blocks through residual streams that each remixes. The head reads them by weights of its own
// if it is weighted, and otherwise takes their mean.
func (b *builder) mixStreams(weightedHead bool) {
	mixing := device.Mixing{
		Count:   b.Size("hc_mult", "hc_count"),
		Epsilon: b.Positive(1e-6, "hc_eps", "hyper_connection.epsilon"),
		Rounds:  b.SizeOr(20, "hc_sinkhorn_iters", "hyper_connection.sinkhorn_iterations"),
	}
	count := mixing.Count
	if count > mostStreams || mixing.Rounds > mostRounds {
		b.Failf("%d residual streams or %d rounds of balancing them are beyond the limits of %d and %d",
			count, mixing.Rounds, mostStreams, mostRounds)
	}
	b.network.ComparedWidth, b.network.StateWidth = count*b.hidden, count*(b.hidden+1+count)

	// site takes the start of its tensors' names, and its numbers of logits and of scales.
	site := func(scope *checkpoint.Scope, norm checkpoint.Name, folder []string, gguf string, logits, scales int,
	) blocks.Residual {
		named := func(end string) checkpoint.Name {
			return checkpoint.Named(folder[0]+end+" "+folder[1]+end, gguf+end)
		}
		streams := &blocks.MixedStreams{
			Mixing: mixing, StreamsNorm: b.weightless(count * b.hidden), Norm: b.norm(scope, norm, b.hidden),
		}
		streams.Logits.Weights = scope.Matrix(device.RouterWeights, named("fn"), logits, count*b.hidden)
		streams.Bias, streams.Scales = scope.Vector(named("base"), logits), scope.Vector(named("scale"), scales)
		return streams
	}
	logits := count * (2 + count)
	b.residuals.layer = func(l layer) (_, _ blocks.Residual) {
		return site(l.Scope, checkpoint.MixerNorm, []string{"hc_attn_", "attn_hc."}, "hc_attn_", logits, 3),
			site(l.Scope, checkpoint.FeedForwardNorm, []string{"hc_ffn_", "ffn_hc."}, "hc_ffn_", logits, 3)
	}
	b.residuals.final = func() blocks.Residual {
		if weightedHead {
			return site(b.top, checkpoint.FinalNorm, []string{"hc_head_", "hc_head.hc_"}, "output_hc_", count, 1)
		}
		return &blocks.MixedStreams{Mixing: mixing, Norm: b.norm(b.top, checkpoint.FinalNorm, b.hidden)}
	}
}
