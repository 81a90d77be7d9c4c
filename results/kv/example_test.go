package kv_test

import (
	"fmt"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/kv"
)

// example makes up a run of the command kv at 1,024 and 2,048 tokens. shortlist_base reads every page of the shorter
// context and loses two passkeys of the longer, systems saves nothing, and no profile can do arithmetic.
func example(model string) kv.Document {
	d := kv.Document{Setup: kv.Setup{
		FormatVersion: kv.FormatVersion, Kind: kv.Kind, Model: model, Hardware: "a made-up CPU", Precision: "float32",
		WallSeconds: 12,
		DataSource:  "sample", Applies: "decode", PageTokens: 16, Paged: []int{1, 2, 3, 7},
		Unpaged: map[string][]int{"a recurrent state (GDN)": {0, 4, 5, 6}},
		Profiles: []kv.Definition{
			{Name: "dense", Description: "not paged"},
			{Name: "exact", Description: "4-bit, all pages", Settings: "codec=affine4+storage=uniform+read=all"},
			{Name: "shortlist_base", Description: "4-bit, a shortlist",
				Settings: "codec=affine4+storage=uniform+read=envelope:256:1024:4", SkipsPages: true},
			{Name: "systems", Description: "a selector's choice", Settings: "codec=affine4+storage=learned:2+read=all"},
			{Name: "q8_0", Description: "8-bit", Settings: "codec=q8_0+storage=uniform+read=all"},
		},
		Selectors: []kv.Selector{{
			Profiles: []string{"systems"}, TrainingPrompts: 3, HeldOutPrompts: 1, TrainingPages: 600, HeldOutPages: 200,
			Accuracy: 0.95, MajorityAccuracy: 0.8,
			UnsafeRate: 0.01, Escaped: 0.83, OracleEscaped: 0.8, ExtraBytes: 0.02, Bias: 1.5,
			Weights: []kv.Weight{{Feature: "rms", Weight: -0.5, Mean: 1, Scale: 2}},
		}},
	}}
	for _, context := range []int{1024, 2048} {
		profiles := map[string]kv.Profile{}
		for i, definition := range d.Profiles {
			profiles[definition.Name] = kvProfile(i, context)
		}
		d.BackendTruth.Put(model, context, d.Truth(4, 128, profiles))
		instances := func(solves func(profile, number int) bool) (all []kv.Instance) {
			for number := range 4 {
				instance := kv.Instance{
					Depth: new(0.2 * float64(number+1)), Tokens: context,
					Expected: []string{fmt.Sprint("KEY-", number)}, Profiles: map[string]kv.Answer{},
				}
				for i, definition := range d.Profiles {
					p, right := profiles[definition.Name], solves(i, number)
					text := "<b>no idea</b>"
					if right {
						text = instance.Expected[0]
					}
					instance.Profiles[definition.Name] = kv.Answer{
						Text: text, Success: &right, Strict: new(right && number > 0),
						TokenCount: 3, LatencyMilliseconds: p.LatencyMilliseconds, ResidentBytes: p.ResidentBytes,
						PagesRead: p.PagesRead,
					}
				}
				all = append(all, instance)
			}
			return all
		}
		d.CompactTask.Put(model, context, d.Tasks([]kv.Task{
			d.Task(kv.Instruction, instances(func(_, number int) bool { return number < 3 })),
			d.Task(kv.Arithmetic, instances(func(_, _ int) bool { return false })),
			d.Task(kv.Passkey, instances(func(profile, number int) bool {
				return profile != 2 || context == 1024 || number%2 == 0
			})),
		}))
		rows := instances(func(profile, number int) bool { return number < 2 || profile == 0 && number == 2 })
		for number := range rows {
			row := &rows[number]
			row.Depth, row.Dataset, row.PromptID, row.RowIndex = nil, "hotpotqa", fmt.Sprint("row", number), &number
			for name, answer := range row.Profiles {
				answer.F1 = new(0.0)
				if *answer.Success {
					answer.F1 = new(1.0)
				}
				answer.Success, answer.Strict = nil, nil
				row.Profiles[name] = answer
			}
		}
		d.LongBenchMini.Put(model, context, d.LongBench(rows))
	}
	return d
}

func kvProfile(index, context int) kv.Profile {
	half, read := int64(1000*context), 1.0
	bytes, kld := half*[]int64{200, 32, 35, 101, 54}[index]/100, []float64{0, 0.04, 0.04, 2e-5, 3e-4}[index]
	if index == 2 && context > 1280 {
		read, kld = 0.65, 0.09
	}
	attention := float64(context) / 1024 * read * []float64{2, 1.6, 1.7, 1.9, 1.8}[index]
	p := kv.Profile{
		LatencyMilliseconds: new(10 + attention), P95Milliseconds: new(12 + attention),
		AttentionMilliseconds: &attention, PrefillMilliseconds: new(900.0),
		ResidentBytes: &bytes, HalfBytes: &half, BitsPerValue: new(16 * float64(bytes) / float64(half)),
		BytesRead: new(read * float64(bytes)),
		MeanKLD:   &kld, MeanKLDCI: &metrics.Interval{kld * 0.7, kld * 1.3}, P99KLD: new(5 * kld), MaxKLD: new(9 * kld),
		Top1: new(100 - 100*kld), LogLikelihood: new(0 - kld), Text: new(" and so on"), TokenCount: new(8),
	}
	if index > 0 {
		p.PagesRead = &read
		p.PackingMilliseconds = new(7.0)
		p.Parts = &kv.Parts{Codes: bytes - 600, Scales: 500, Tail: 100}
	}
	if kld > 0.01 {
		p.Text, p.FirstDifference = new(" and so forth"), new(2)
	}
	return p
}
