package kv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// Tables lays out a document that kv wrote, the main tables first. None is empty.
func (d Document) Tables() []page.Table {
	tables := []page.Table{
		d.mainTable().Named("kv-profiles"),
		d.speedTable().Named("kv-steps"),
		d.taskTable().Named("kv-tasks"),
		d.longBenchTable().Named("kv-longbench"),
		d.selectorTable().Named("kv-selector"),
		d.definitionTable().Named("kv-settings"),
		d.divergenceTable().Named("kv-divergence").AsDetail(),
		d.bytesTable().Named("kv-bytes").AsDetail(),
		d.setupTimesTable().Named("kv-packing").AsDetail(),
		d.rateTable().Named("kv-task-rates").AsDetail(),
		d.weightTable().Named("kv-selector-weights").AsDetail(),
	}
	return slices.DeleteFunc(tables, func(t page.Table) bool { return len(t.Rows) == 0 })
}

func showShare(share float64) string { return page.Percent(100*share) + " %" }

func fillVerdicts(g *page.Grid, verdicts []string) {
	g.Text("verdict", strings.Join(verdicts, ", ")).Key("verdicts")
}

// byLine is a table with a row for each context and profile of a section.
func (d Document) byLine(section Section, title, note string, fill func(*page.Grid, Row)) page.Table {
	g := page.NewGrid(title, note)
	for _, line := range d.Lines(section) {
		fill(g.Row().Count("context", line.Context).Naming().Label("profile", line.Name), line)
	}
	return g.Table()
}

func (d Document) mainTable() page.Table {
	var sizes []string
	for _, context := range d.Contexts(d.BackendTruth) {
		item := d.At(d.BackendTruth, context)
		sizes = append(sizes, page.Count(item.ScoredTokens, "token")+" after "+page.Count(item.Prompts, "prompt"))
	}
	note := "Teacher-forced against dense, on " + strings.Join(slices.Compact(sizes), "; ") + " at each context. " +
		"× fp16 is the bytes held over those of a dense float16 cache; dense itself holds float32."
	return d.byLine(d.BackendTruth, "What each profile saves and costs", note, func(g *page.Grid, l Row) {
		g.Number("× fp16", page.ThreeDigits, l.HalfRatio).Key("ratio_to_dense_fp16")
		g.Number("mean KLD", page.ThreeDigits, l.MeanKLD).Key("mean_kld").Interval(page.ThreeDigits, l.MeanKLDCI)
		g.Number("top-1 %", page.Percent, l.Top1).Key("top1_agreement_pct")
		fillVerdicts(g, l.Verdicts)
	})
}

func (d Document) speedTable() page.Table {
	const note = "Times are medians. Mass is the share of attention that falls on what was read."
	return d.byLine(d.BackendTruth, "A decode step", note, func(g *page.Grid, l Row) {
		g.Number("ms", page.ThreeDigits, l.LatencyMilliseconds).Key("latency_ms")
		g.Number("p95", page.ThreeDigits, l.P95Milliseconds).Key("p95_latency_ms")
		g.Number("attention ms", page.ThreeDigits, l.AttentionMilliseconds).Key("attention_ms")
		g.Number("read", page.Bytes, l.BytesRead).Key("bytes_read_per_step")
		g.Number("pages read", showShare, l.PagesRead).Key("pages_read_share")
		g.Number("mass", showShare, l.AttentionMass).Key("attention_mass_read")
	})
}

func (d Document) divergenceTable() page.Table {
	const note = "The change in log-likelihood is in nats a token. " +
		"Texts part after so many tokens that they share with dense's."
	return d.byLine(d.BackendTruth, "Divergence from dense", note, func(g *page.Grid, l Row) {
		g.Number("p99 KLD", page.ThreeDigits, l.P99KLD).Key("p99_kld")
		g.Number("max KLD", page.ThreeDigits, l.MaxKLD).Key("max_kld")
		g.Number("top-1 %", page.Percent, l.Top1).Key("top1_agreement_pct").Interval(page.OneDecimal, l.Top1CI)
		g.Number("Δ log-likelihood", page.Signed, l.LogLikelihood).Key("delta_log_likelihood")
		g.Interval(page.Signed, l.LogLikelihoodCI)
		g.YesOrNo("same text", l.OutputMatch).Key("output_match")
		g.Number("parts after", page.Grouped, page.Float(l.FirstDifference)).Key("first_divergent_token")
	})
}

func (d Document) bytesTable() page.Table {
	const note = "M3 is the share of pages that escaped the codec, and stay in float16."
	return d.byLine(d.BackendTruth, "Bytes held in the paged layers", note, func(g *page.Grid, l Row) {
		g.Number("resident", page.Bytes, page.Float(l.ResidentBytes)).Key("resident_bytes")
		g.Number("dense fp16", page.Bytes, page.Float(l.HalfBytes)).Key("dense_fp16_bytes")
		g.Number("bits a value", page.ThreeDigits, l.BitsPerValue).Key("bits_per_value")
		if p := l.Parts; p != nil {
			g.Number("codes", page.Bytes, page.Float(&p.Codes)).Key("codes_bytes")
			g.Number("scales", page.Bytes, page.Float(&p.Scales)).Key("scales_bytes")
			g.Number("bounds", page.Bytes, page.Float(&p.Bounds)).Key("bounds_bytes")
			g.Number("tail", page.Bytes, page.Float(&p.Tail)).Key("tail_bytes")
		}
		g.Number("M3 keys", showShare, l.EscapedKeys).Key("m3_fraction_keys")
		g.Number("M3 values", showShare, l.EscapedValues).Key("m3_fraction_values")
	})
}

func (d Document) setupTimesTable() page.Table {
	const note = "The selector's time is for one page."
	return d.byLine(d.BackendTruth, "Before the first step", note, func(g *page.Grid, l Row) {
		g.Number("prefill ms", page.ThreeDigits, l.PrefillMilliseconds).Key("prefill_ms")
		g.Number("packing ms", page.ThreeDigits, l.PackingMilliseconds).Key("packing_ms")
		g.Number("selector µs", page.ThreeDigits, l.SelectorMicroseconds).Key("selector_us")
	})
}

// taskTable has a column for each task.
func (d Document) taskTable() page.Table {
	const note = "A text solves an instance if it holds the answer, and strictly if it holds nothing else."
	const title = "Instances solved, from each profile's own tokens"
	return d.byLine(d.CompactTask, title, note, func(g *page.Grid, l Row) {
		for _, task := range l.Case.Tasks {
			rate := task.Profiles[l.Name]
			remark := fmt.Sprintf("(%d strictly)", rate.StrictSolved)
			if verdicts := slices.Concat(task.Verdicts, rate.Verdicts); len(verdicts) > 0 {
				remark = verdicts[0]
			}
			g.Text(TaskLabel(task.Name), fmt.Sprintf("%d/%d %s", rate.Solved, len(task.Instances), remark))
			g.Key(task.Name)
		}
	})
}

func (d Document) rateTable() page.Table {
	g := page.NewGrid("Task success, with Wilson's intervals",
		"Lost counts the instances that dense solves and the profile does not.")
	for _, l := range d.TaskLines() {
		g.Row().Count("context", l.Context).Naming().Label("profile", l.Name).Label("task", TaskLabel(l.Task.Name))
		g.Count("n", len(l.Task.Instances)).Key("instances")
		g.Number("lenient %", page.OneDecimal, &l.Rate.Success).Key("success_pct")
		g.Interval(page.OneDecimal, l.Rate.SuccessCI)
		g.Number("strict %", page.OneDecimal, &l.Rate.Strict).Key("strict_success_pct")
		g.Interval(page.OneDecimal, l.Rate.StrictCI).Count("lost", l.Rate.Lost)
		fillVerdicts(g, slices.Concat(l.Rate.Verdicts, l.Task.Verdicts))
	}
	return g.Table()
}

func (d Document) longBenchTable() page.Table {
	return d.byLine(d.LongBenchMini, "LongBench, from each profile's own tokens", "", func(g *page.Grid, l Row) {
		g.Count("rows", len(l.Case.Rows))
		g.Number("F1", page.ThreeDecimals, l.F1).Key("qa_f1").Interval(page.ThreeDecimals, l.F1CI)
		fillVerdicts(g, l.Verdicts)
	})
}

func (d Document) selectorTable() page.Table {
	const note = "With no bias. Majority is the accuracy of always giving the commoner label. " +
		"An unsafe page is packed, though the oracle would let it escape."
	showExtra := func(share float64) string { return page.SignedDecimal(100*share) + " %" }
	g := page.NewGrid("The selector against the oracle, on held-out prompts", note)
	for _, s := range d.Selectors {
		g.Row().Label("profiles", strings.Join(s.Profiles, ", ")).Count("pages", s.HeldOutPages).Key("held_out_pages")
		g.Number("accuracy", showShare, &s.Accuracy).Key("held_out_accuracy")
		g.Number("majority", showShare, &s.MajorityAccuracy).Key("majority_accuracy")
		g.Number("unsafe", showShare, &s.UnsafeRate).Key("unsafe_rate")
		g.Number("M3", showShare, &s.Escaped).Key("m3_fraction")
		g.Number("extra bytes", showExtra, &s.ExtraBytes).Key("extra_bytes_share")
	}
	return g.Table()
}

func (d Document) weightTable() page.Table {
	g := page.NewGrid("The selector's weights",
		"Each is the change in the log-odds of escaping for one standard deviation of its feature.")
	for _, s := range d.Selectors {
		for _, w := range append([]Weight{{Feature: "(bias)", Weight: s.Bias}}, s.Weights...) {
			g.Row().Label("profiles", strings.Join(s.Profiles, ", ")).Label("feature", w.Feature)
			g.Number("weight", page.Signed, &w.Weight)
		}
	}
	return g.Table()
}

func (d Document) definitionTable() page.Table {
	g := page.NewGrid("The profiles", "")
	for _, p := range d.Profiles {
		g.Row().Label("profile", p.Name).Text("is", p.Description).Key("description").Text("settings", p.Settings)
	}
	return g.Table()
}
