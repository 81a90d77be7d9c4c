package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/page"
)

func defineExperts(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--ref MODEL",
		Short: "Find which experts a text needs, and how well they cache",
		Long: `Take a text through a Mixture-of-Experts model, and find which experts it needs, which of them belong
in VRAM, in RAM and on disk, and how often a cache of each size would hold the ones that a token asks for.
Shares and hit rates are out of sample. The saved profile.json is what --profile reads.

--vram and --ram are the room for routed experts alone: first subtract the other weights, whose size
the summary gives, and the KV cache.`,
		Example: `  moeval experts --ref demo
  moeval experts --ref model.gguf --data code=code.txt --data chat=chats.jsonl --out runs/experts
  moeval experts --ref org/model --data chats.jsonl --vram 8G --ram 24G --ranking global --expert-format Q4_K
  moeval kld --ref model.gguf --coder prune:75% --profile runs/experts --data other.txt`,
	}
	var options expertsdoc.Options
	f.addOneModel(" to profile", textUsage)
	f.drop("calibration", "calibration-limit", "profile", "seed")
	f.reword("ctx", "context length, in tokens (default: 2048, or the model's limit if lower)")
	f.reword("fail-if", gateUsage("'lru_hit_pct<80' holds"))
	f.addBudgets(&options)
	ranking := "layer"
	f.add(&ranking, "ranking",
		"`SCOPE`: with layer, each layer has an equal part of a tier; with global, all layers' experts compete").
		oneOf("layer", "global")
	f.addExpertFormat(&options.Format, &options.BitsPerWeight,
		"size the experts as this `format`, such as Q4_K; no weight changes (default: as stored)")
	f.add(&options.CacheExperts, "cache-experts",
		"`number` of experts in each layer's cache, for the headline hit rates (default: as many as are hot or warm)").
		atLeast(1).orNull()
	return help, func(ctx context.Context, _ *driver) (*plan, error) {
		options.Global = ranking == "global"
		p, err := experts.Prepare(ctx, f.Settings, options)
		if err != nil {
			return nil, err
		}
		return &plan{Prepared: p.Prepared, run: presenting(p.Run, expertsFindings), runShard: p.RunShard}, nil
	}
}

// addBudgets declares --vram and --ram. Either gives the tiers by size, and then --tiers is null in run.json.
func (f *flags) addBudgets(options *expertsdoc.Options) {
	var budgets [2]int64
	sizes := []*option{
		f.addSize(&budgets[0], "vram", "`SIZE`: room for all hot experts, such as 8G, in place of --tiers"),
		f.addSize(&budgets[1], "ram", "`SIZE`: room for all warm experts, such as 24G, in place of --tiers"),
	}
	bySize := func() bool { return sizes[0].Changed || sizes[1].Changed }
	byShare := func() bool { return !bySize() }
	for _, o := range sizes {
		o.nullIf(byShare).then(func() error {
			options.Budgets = &budgets
			return nil
		})
	}
	f.option("tiers").nullIf(bySize).
		must(byShare, "gives the tiers by share, and --vram and --ram by size: use one or the other")
}

func mergeExperts(ctx context.Context, d *driver, parts task.Parts) (*plan, error) {
	result, err := experts.Merge(ctx, parts, d.Threads)
	return finished(expertsFindings(result), result.Document), err
}

func expertsFindings(result experts.Result) findings {
	return findings{present: func(record results.Run) output {
		document, profile := result.Document, result.Profile
		document.Hardware, document.Caveats = hardware(record), caveats(record, "")
		profile.Caveats = document.Caveats
		if weights := record.Fingerprints.Weights; len(weights) > 0 {
			profile.Weights = &weights[0]
		}
		return output{
			document: document,
			page:     func() page.Page { return document.Page(record) },
			figures:  func() ([]plots.Figure, error) { return plots.OfExperts(document, profile), nil },
			save: func(claimed *folder.Claimed, draw func(string) error) error {
				return claimed.WriteProfile(document, profile, draw)
			},
		}
	}}
}
