package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// KVBase is what each document's latencies and bytes are divided by, so that they can stand side by side.
type KVBase struct {
	Profile string
	Bytes   string // what a ratio of bytes is a multiple of
}

// KVBase is dense if moeval wrote every document, and else exact, since the published one has no dense.
func (c Comparison) KVBase() KVBase {
	if slices.ContainsFunc(c.KV, func(k KV) bool { return !k.Own }) {
		return KVBase{kv.Exact, kv.Exact}
	}
	return KVBase{kv.Dense, "dense fp16"}
}

// KVRatio is one profile of one document, against that document's own KVBase.
type KVRatio struct {
	Document int // its index in Comparison.KV
	kv.Relative
}

// KVRatios lists them by profile, and then by document. It is empty unless two documents or more have some.
func (c Comparison) KVRatios() (ratios []KVRatio) {
	for index, document := range c.KV {
		for _, relative := range kv.Against(c.KVBase().Profile, document.Rows) {
			ratios = append(ratios, KVRatio{index, relative})
		}
	}
	if len(ratios) == 0 || ratios[0].Document == ratios[len(ratios)-1].Document {
		return nil
	}
	slices.SortStableFunc(ratios, func(a, b KVRatio) int { return cmp.Compare(a.Name, b.Name) })
	return ratios
}

func (c Comparison) kvRatioTable() page.Table {
	extremes := func(title, key string, of func(KVRatio) []float64) []page.Field[KVRatio] {
		end := func(title, key string, pick func([]float64) float64) page.Field[KVRatio] {
			return numberCell(title, key, wording.Three, func(r KVRatio) *float64 {
				if len(of(r)) == 0 {
					return nil
				}
				return new(pick(of(r)))
			})
		}
		return []page.Field[KVRatio]{end(title, key+"_min", slices.Min), end("to", key+"_max", slices.Max)}
	}
	base := c.KVBase()
	note := "The least and the most over each document's cases: those of backend_truth, or of the other sections for a profile that is not there. " +
		"Latency is a multiple of that of " + base.Profile + ", and bytes of those of " + base.Bytes + ". Dense's bytes are counted as fp16, and KLD is from dense. " +
		"Profiles are matched by name, and every figure depends on its document's models, prompts, hardware and kernels."
	return page.Of("kv-ratios", "KV-cache profiles against each document's own "+base.Profile, note, c.KVRatios(), slices.Concat(
		[]page.Field[KVRatio]{
			naming(textCell("profile", "profile", func(r KVRatio) string { return r.Name })),
			naming(textCell("document", "document", func(r KVRatio) string { return c.KV[r.Document].Name })),
		},
		extremes("latency ×", "latency_ratio", func(r KVRatio) []float64 { return r.Latency }),
		extremes("bytes ×", "bytes_ratio", func(r KVRatio) []float64 { return r.Bytes }),
		extremes("mean KLD", "mean_kld", func(r KVRatio) []float64 { return r.KLD }),
		[]page.Field[KVRatio]{textCell("verdict", "verdicts", func(r KVRatio) string {
			if r.Idle == 0 {
				return ""
			}
			return kv.NotExercised + " in " + wording.Count(r.Idle, "case")
		})})...)
}

// Models lists those that the document measures.
func (k KV) Models() (models []string) {
	for _, row := range k.Rows {
		models = append(models, row.Model)
	}
	slices.Sort(models)
	return slices.Compact(models)
}

// SharedScores is the doubt that HasSharedScores raises.
const SharedScores = "Every profile has the same task scores. In DotCache's published document they came from the uncompressed model's tokens."

// HasSharedScores says that moeval did not write the document, and that in each of its cases all profiles score the
// same, as they must if one set of tokens was scored for them all.
func (k KV) HasSharedScores() (shared bool) {
	scores := map[kv.Place]float64{}
	for _, row := range k.Rows {
		score := row.F1
		if score == nil && row.Success != nil {
			score = new(map[bool]float64{true: 1}[*row.Success])
		}
		if score == nil {
			continue
		}
		first, seen := scores[row.Place()]
		if seen && first != *score {
			return false
		}
		scores[row.Place()], shared = *score, shared || seen
	}
	return shared && !k.Own
}

// note says how to read one of the document's sections.
func (k KV) note(section string) string {
	switch {
	case section == kv.BackendTruth && k.Own:
		return "KLD, top-1 and match are against dense. Times are those of " + k.Hardware + "."
	case section == kv.BackendTruth:
		return "In DotCache's published document, match is taken to be against exact, which is a 4-bit cache and not dense."
	case k.HasSharedScores():
		return SharedScores
	case !k.Own:
		return ""
	case section == kv.CompactTask:
		return "From each profile's own tokens. Success is on every instance of this task; the run's own report has all tasks."
	}
	return "From each profile's own tokens. F1 is the mean over all rows."
}

func (k KV) tables() (tables []page.Table) {
	type row = kv.Row
	time, kld, top1, figure := five, ShowKLD, percent, four
	title, model := k.Name+": KV-cache profiles", func(r row) string { return r.Model }
	if k.Own { // nothing in it was rounded, however few its digits; and it has one model
		time, kld, top1, figure = wording.Three, wording.Three, wording.Percent, wording.Three
		title, model = title+" of "+strings.Join(k.Models(), ", "), func(row) string { return "" }
	}
	for _, section := range []string{kv.BackendTruth, kv.CompactTask, kv.LongBenchMini} {
		rows := slices.DeleteFunc(slices.Clone(k.Rows), func(r row) bool { return r.Section != section })
		task := "task"
		if section == kv.LongBenchMini {
			task = "first row's task"
		}
		tables = append(tables, page.Of("kv-"+strings.ReplaceAll(section, "_", "-"), title+", "+section, k.note(section), rows,
			naming(textCell("model", "model", model)),
			naming(numberCell("context", "context", wording.Whole, func(r row) *float64 { return float(&r.Context) })),
			naming(textCell("profile", "profile", func(r row) string { return r.Name })),
			numberCell("ms", "latency_ms", time, func(r row) *float64 { return r.LatencyMilliseconds }),
			integer("bytes", "resident_bytes", func(r row) *int64 { return r.ResidentBytes }),
			numberCell("mean KLD", "mean_kld", kld, func(r row) *float64 { return r.MeanKLD }),
			interval("mean_kld", wording.Three, func(r row) *metrics.Interval { return r.MeanKLDCI }),
			numberCell("top-1 %", "top1_agreement_pct", top1, func(r row) *float64 { return r.Top1 }),
			answer("match", "output_match", func(r row) *bool { return r.OutputMatch }),
			numberCell("M3 share", "m3_fraction", figure, func(r row) *float64 { return r.M3Fraction }),
			numberCell("selector µs", "selector_us", figure, func(r row) *float64 { return r.SelectorMicroseconds }),
			textCell(task, "task", func(r row) string { return r.Task }),
			answer("success", "success", func(r row) *bool { return r.Success }),
			numberCell("F1", "qa_f1", figure, func(r row) *float64 { return r.F1 }),
			textCell("verdict", "verdicts", func(r row) string { return strings.Join(r.Verdicts, ", ") })))
	}
	return tables
}
