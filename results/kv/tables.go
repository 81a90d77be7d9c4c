package kv

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// Tables lays out a document that kv wrote, the main tables first.
func (d Document) Tables() []page.Table {
	details := []page.Table{d.divergenceTable(), d.bytesTable(), d.setupTimesTable(), d.rateTable(), d.weightTable()}
	for i := range details {
		details[i].Detail = true
	}
	main := []page.Table{d.mainTable(), d.speedTable(), d.taskTable(), d.longBenchTable(), d.selectorTable(), d.definitionTable()}
	return slices.DeleteFunc(append(main, details...), func(t page.Table) bool { return len(t.Rows) == 0 })
}

func showF1(value float64) string { return strconv.FormatFloat(value, 'f', 3, 64) }

func showShare(share float64) string { return wording.Percent(100*share) + " %" }

func showCount(value float64) string { return wording.Thousands(int(value)) }

func showBytes(value float64) string { return cmp.Or(wording.Size(int64(value)), "0") }

func float[N int | int64](value *N) *float64 {
	if value == nil {
		return nil
	}
	return new(float64(*value))
}

func words[T any](title, key string, of func(T) string) page.Field[T] {
	return page.Field[T]{Column: page.Column{Title: title, Key: key}, Cell: func(item T) page.Cell { return page.Text(of(item)) }}
}

func figure[T any](title, key string, show func(float64) string, of func(T) *float64) page.Field[T] {
	return page.Field[T]{Column: page.Column{Title: title, Key: key, Kind: page.Numbers}, Cell: func(item T) page.Cell { return page.Number(of(item), show) }}
}

func span[T any](key string, show func(float64) string, of func(T) *metrics.Interval) page.Field[T] {
	column := page.Column{Title: "95 % interval", Key: key + "_ci95", Kind: page.Intervals}
	return page.Field[T]{Column: column, Cell: func(item T) page.Cell { return page.Interval(of(item), show) }}
}

func naming[T any](fields ...page.Field[T]) []page.Field[T] {
	for i := range fields {
		fields[i].Names = true
	}
	return fields
}

// byLine is a table with a row for each context and profile of a section.
func (d Document) byLine(section Section, name, title, note string, fields ...page.Field[Line]) page.Table {
	return page.Of(name, title, note, d.Lines(section), append(naming(
		figure("context", "context", showCount, func(l Line) *float64 { return float(&l.Context) }),
		words("profile", "profile", func(l Line) string { return l.Name })), fields...)...)
}

var verdictColumn = words("verdict", "verdicts", func(l Line) string { return strings.Join(l.Verdicts, ", ") })

func (d Document) mainTable() page.Table {
	var sizes []string
	for _, context := range d.Contexts(d.BackendTruth) {
		item := d.At(d.BackendTruth, context)
		sizes = append(sizes, wording.Count(item.ScoredTokens, "token")+" after "+wording.Count(item.Prompts, "prompt"))
	}
	note := "Teacher-forced against dense, on " + strings.Join(slices.Compact(sizes), "; ") + " at each context. " +
		"× fp16 is the bytes held over those of a dense float16 cache; dense itself holds float32."
	return d.byLine(d.BackendTruth, "kv-profiles", "What each profile saves and costs", note,
		figure("× fp16", "ratio_to_dense_fp16", wording.Three, func(l Line) *float64 { return l.HalfRatio }),
		figure("mean KLD", "mean_kld", wording.Three, func(l Line) *float64 { return l.MeanKLD }),
		span("mean_kld", wording.Three, func(l Line) *metrics.Interval { return l.MeanKLDCI }),
		figure("top-1 %", "top1_agreement_pct", wording.Percent, func(l Line) *float64 { return l.Top1 }),
		verdictColumn)
}

func (d Document) speedTable() page.Table {
	return d.byLine(d.BackendTruth, "kv-steps", "A decode step", "Times are medians. Mass is the share of attention that falls on what was read.",
		figure("ms", "latency_ms", wording.Three, func(l Line) *float64 { return l.LatencyMilliseconds }),
		figure("p95", "p95_latency_ms", wording.Three, func(l Line) *float64 { return l.P95Milliseconds }),
		figure("attention ms", "attention_ms", wording.Three, func(l Line) *float64 { return l.AttentionMilliseconds }),
		figure("read", "bytes_read_per_step", showBytes, func(l Line) *float64 { return l.BytesRead }),
		figure("pages read", "pages_read_share", showShare, func(l Line) *float64 { return l.PagesRead }),
		figure("mass", "attention_mass_read", showShare, func(l Line) *float64 { return l.AttentionMass }))
}

func (d Document) divergenceTable() page.Table {
	note := "The change in log-likelihood is in nats a token. Texts part after so many tokens that they share with dense's."
	return d.byLine(d.BackendTruth, "kv-divergence", "Divergence from dense", note,
		figure("p99 KLD", "p99_kld", wording.Three, func(l Line) *float64 { return l.P99KLD }),
		figure("max KLD", "max_kld", wording.Three, func(l Line) *float64 { return l.MaxKLD }),
		figure("top-1 %", "top1_agreement_pct", wording.Percent, func(l Line) *float64 { return l.Top1 }),
		span("top1_agreement_pct", wording.Tenth, func(l Line) *metrics.Interval { return l.Top1CI }),
		figure("Δ log-likelihood", "delta_log_likelihood", wording.Signed, func(l Line) *float64 { return l.LogLikelihood }),
		span("delta_log_likelihood", wording.Signed, func(l Line) *metrics.Interval { return l.LogLikelihoodCI }),
		words("same text", "output_match", func(l Line) string {
			if match := l.Case.OutputMatch[l.Name]; match != nil {
				return map[bool]string{true: "yes", false: "no"}[*match]
			}
			return ""
		}),
		figure("parts after", "first_divergent_token", showCount, func(l Line) *float64 { return float(l.FirstDifference) }))
}

func (d Document) bytesTable() page.Table {
	part := func(name string, of func(*Parts) int64) page.Field[Line] {
		return figure(name, name+"_bytes", showBytes, func(l Line) *float64 {
			if l.Parts == nil {
				return nil
			}
			return new(float64(of(l.Parts)))
		})
	}
	return d.byLine(d.BackendTruth, "kv-bytes", "Bytes held in the paged layers", "M3 is the share of pages that escaped the codec, and stay in float16.",
		figure("resident", "resident_bytes", showBytes, func(l Line) *float64 { return float(l.ResidentBytes) }),
		figure("dense fp16", "dense_fp16_bytes", showBytes, func(l Line) *float64 { return float(l.HalfBytes) }),
		figure("bits a value", "bits_per_value", wording.Three, func(l Line) *float64 { return l.BitsPerValue }),
		part("codes", func(p *Parts) int64 { return p.Codes }), part("scales", func(p *Parts) int64 { return p.Scales }),
		part("bounds", func(p *Parts) int64 { return p.Bounds }), part("tail", func(p *Parts) int64 { return p.Tail }),
		figure("M3 keys", "m3_fraction_keys", showShare, func(l Line) *float64 { return l.EscapedKeys }),
		figure("M3 values", "m3_fraction_values", showShare, func(l Line) *float64 { return l.EscapedValues }))
}

func (d Document) setupTimesTable() page.Table {
	return d.byLine(d.BackendTruth, "kv-packing", "Before the first step", "The selector's time is for one page.",
		figure("prefill ms", "prefill_ms", wording.Three, func(l Line) *float64 { return l.PrefillMilliseconds }),
		figure("packing ms", "packing_ms", wording.Three, func(l Line) *float64 { return l.PackingMilliseconds }),
		figure("selector µs", "selector_us", wording.Three, func(l Line) *float64 { return l.SelectorMicroseconds }))
}

// taskTable has a column for each task.
func (d Document) taskTable() page.Table {
	var fields []page.Field[Line]
	for _, line := range d.TaskLines() {
		name := line.Task.Name
		if slices.ContainsFunc(fields, func(field page.Field[Line]) bool { return field.Key == name }) {
			continue
		}
		fields = append(fields, words(TaskLabel(name), name, func(l Line) string {
			at := slices.IndexFunc(l.Case.Tasks, func(task Task) bool { return task.Name == name })
			if at < 0 {
				return ""
			}
			task := l.Case.Tasks[at]
			rate := task.Profiles[l.Name]
			text := fmt.Sprintf("%d/%d", rate.Solved, len(task.Instances))
			if verdicts := slices.Concat(task.Verdicts, rate.Verdicts); len(verdicts) > 0 {
				return text + " " + verdicts[0]
			}
			return fmt.Sprintf("%s (%d strictly)", text, rate.StrictSolved)
		}))
	}
	return d.byLine(d.CompactTask, "kv-tasks", "Instances solved, from each profile's own tokens",
		"A text solves an instance if it holds the answer, and strictly if it holds nothing else.", fields...)
}

func (d Document) rateTable() page.Table {
	type line = TaskLine
	return page.Of("kv-task-rates", "Task success, with Wilson's intervals", "Lost counts the instances that dense solves and the profile does not.", d.TaskLines(),
		append(naming(
			figure("context", "context", showCount, func(l line) *float64 { return float(&l.Context) }),
			words("profile", "profile", func(l line) string { return l.Name }),
			words("task", "task", func(l line) string { return TaskLabel(l.Task.Name) })),
			figure("n", "instances", showCount, func(l line) *float64 { return new(float64(len(l.Task.Instances))) }),
			figure("lenient %", "success_pct", wording.Tenth, func(l line) *float64 { return &l.Rate.Success }),
			span("success_pct", wording.Tenth, func(l line) *metrics.Interval { return l.Rate.SuccessCI }),
			figure("strict %", "strict_success_pct", wording.Tenth, func(l line) *float64 { return &l.Rate.Strict }),
			span("strict_success_pct", wording.Tenth, func(l line) *metrics.Interval { return l.Rate.StrictCI }),
			figure("lost", "lost", showCount, func(l line) *float64 { return float(&l.Rate.Lost) }),
			words("verdict", "verdicts", func(l line) string { return strings.Join(slices.Concat(l.Rate.Verdicts, l.Task.Verdicts), ", ") }))...)
}

func (d Document) longBenchTable() page.Table {
	return d.byLine(d.LongBenchMini, "kv-longbench", "LongBench, from each profile's own tokens", "",
		figure("rows", "rows", showCount, func(l Line) *float64 { return new(float64(len(l.Case.Rows))) }),
		figure("F1", "qa_f1", showF1, func(l Line) *float64 { return l.F1 }),
		span("qa_f1", showF1, func(l Line) *metrics.Interval { return l.F1CI }),
		verdictColumn)
}

func (s Selector) users() string { return strings.Join(s.Profiles, ", ") }

func (d Document) selectorTable() page.Table {
	note := "With no bias. Majority is the accuracy of always giving the commoner label. An unsafe page is packed, though the oracle would let it escape."
	return page.Of("kv-selector", "The selector against the oracle, on held-out prompts", note, d.Selectors, append(naming(words("profiles", "profiles", Selector.users)),
		figure("pages", "held_out_pages", showCount, func(s Selector) *float64 { return float(&s.HeldOutPages) }),
		figure("accuracy", "held_out_accuracy", showShare, func(s Selector) *float64 { return &s.Accuracy }),
		figure("majority", "majority_accuracy", showShare, func(s Selector) *float64 { return &s.MajorityAccuracy }),
		figure("unsafe", "unsafe_rate", showShare, func(s Selector) *float64 { return &s.UnsafeRate }),
		figure("M3", "m3_fraction", showShare, func(s Selector) *float64 { return &s.Escaped }),
		figure("extra bytes", "extra_bytes_share", func(share float64) string { return wording.SignedTenth(100*share) + " %" },
			func(s Selector) *float64 { return &s.ExtraBytes }))...)
}

func (d Document) weightTable() page.Table {
	type row struct {
		profiles, feature string
		weight            float64
	}
	var rows []row
	for _, selector := range d.Selectors {
		rows = append(rows, row{selector.users(), "(bias)", selector.Bias})
		for _, weight := range selector.Weights {
			rows = append(rows, row{selector.users(), weight.Feature, weight.Weight})
		}
	}
	return page.Of("kv-selector-weights", "The selector's weights", "Each is the change in the log-odds of escaping for one standard deviation of its feature.", rows,
		append(naming(words("profiles", "profiles", func(r row) string { return r.profiles }), words("feature", "feature", func(r row) string { return r.feature })),
			figure("weight", "weight", wording.Signed, func(r row) *float64 { return &r.weight }))...)
}

func (d Document) definitionTable() page.Table {
	return page.Of("kv-settings", "The profiles", "", d.Profiles, append(naming(words("profile", "profile", func(p Definition) string { return p.Name })),
		words("is", "description", func(p Definition) string { return p.Description }),
		words("settings", "settings", func(p Definition) string { return p.Settings }))...)
}
