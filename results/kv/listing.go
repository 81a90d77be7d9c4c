package kv

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// Compared is one document in a comparison.
type Compared struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// Own says that the command kv wrote it, on Hardware: its output_match is against dense, and its task scores are
	// from each profile's own tokens.
	Own      bool     `json:"written_by_moeval,omitempty"`
	Hardware string   `json:"hardware,omitempty"`
	Rows     []Row    `json:"rows"`
	Caveats  []string `json:"caveats,omitempty"`
}

// Listing is the documents of a comparison. Its methods include those of a compare.Listing.
type Listing []Compared

// Noun names one of them.
func (*Listing) Noun() string { return "KV-cache document" }

// Add takes a document that has any of the three sections.
func (l *Listing) Add(in compare.Input) (taken bool, err error) {
	var keys map[string]json.RawMessage
	_ = in.Decode(&keys) // what is no object has none
	sections := maps.Clone(keys)
	maps.DeleteFunc(sections, func(key string, _ json.RawMessage) bool { return !slices.Contains(sectionNames, key) })
	if len(sections) == 0 {
		return false, nil
	}
	var kind string
	own := json.Unmarshal(keys["kind"], &kind) == nil && kind == Kind
	if !own { // its other keys may mean anything
		in.Value, _ = json.Marshal(sections) // they were JSON a moment ago
	}
	var document Document
	if err := in.Decode(&document); err != nil {
		return true, err
	}
	rows, err := document.Rows()
	if err != nil {
		return true, fmt.Errorf("is damaged: %w", err)
	} else if len(rows) == 0 {
		return true, errors.New("holds no KV-cache profile")
	}
	caveats := in.Caveats()
	if own && keys["caveats"] == nil { // it is the first release's
		caveats = append(caveats, "its bytes count each cache's spare room, and are too high: run kv again for those")
	}
	*l = append(*l, Compared{compare.ShortName(in.Source), in.Source, own, document.Hardware, rows, caveats})
	return true, nil
}

var sectionNames = []string{BackendTruth, CompactTask, LongBenchMini}

// Restore takes a document of an earlier comparison.
func (l *Listing) Restore(in compare.Input) error {
	var document Compared
	if err := in.Decode(&document); err != nil {
		return err
	} else if len(document.Rows) == 0 {
		return compare.ErrNoRows
	}
	*l = append(*l, document)
	return nil
}

// Items describes each document.
func (l *Listing) Items() (items []compare.Item) {
	for i := range *l {
		d := &(*l)[i]
		items = append(items, compare.Item{Name: &d.Name, Source: d.Source, Models: d.Models(), Caveats: d.Caveats})
	}
	return items
}

// Judge gives some sentences on each document, and warns that several are not ranked.
func (l *Listing) Judge() (verdict, warnings []string) {
	for _, d := range *l {
		verdict = append(verdict, d.verdict())
	}
	if len(*l) < 2 {
		return verdict, nil
	}
	warnings = []string{"the documents of KV-cache profiles are not ranked together: " +
		"they cannot be shown to have the same model, prompts and hardware"}
	base := l.Base().Profile
	for _, d := range *l {
		if len(against(base, d.Rows)) == 0 {
			const format = "%s is not set beside the others in kv-ratios, which needs the profile %s with another"
			warnings = append(warnings, fmt.Sprintf(format, d.Name, base))
		}
	}
	return verdict, warnings
}

// Tables has that of the ratios, and then each document's.
func (l *Listing) Tables() []page.Table {
	tables := []page.Table{l.ratioTable()}
	for _, d := range *l {
		for _, section := range sectionNames {
			tables = append(tables, d.table(section))
		}
	}
	return tables
}

func (d Compared) distinct(of func(Row) string) (names []string) {
	for _, row := range d.Rows {
		names = append(names, of(row))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Models lists those that the document measures.
func (d Compared) Models() []string { return d.distinct(func(row Row) string { return row.Model }) }

func (d Compared) verdict() string {
	profiles := d.distinct(func(row Row) string { return row.Name })
	text := d.Name + ": " + page.Count(len(profiles), "KV-cache profile") + "."
	if memory := Memory(d.Rows); d.Own && memory != "" {
		return text + " " + memory // whose step is fastest is mostly noise on a CPU
	}
	hasKLD := slices.ContainsFunc(d.Rows, func(row Row) bool { return row.MeanKLD != nil })
	return page.Join(" ", text, fastest(d.Rows),
		page.If(!hasKLD, "It has no KLD, so it does not show how far a profile strays."),
		page.If(d.HasSharedScores(), SharedScores))
}

func fastest(rows []Row) string {
	best := map[place]Row{}
	for _, row := range rows {
		known, found := best[row.place()]
		if row.LatencyMilliseconds != nil && (!found || *row.LatencyMilliseconds < *known.LatencyMilliseconds) {
			best[row.place()] = row
		}
	}
	wins := map[string]int{}
	for _, row := range best {
		wins[row.Name]++
	}
	var winners []string
	for _, name := range slices.Sorted(maps.Keys(wins)) {
		winners = append(winners, fmt.Sprintf("%s in %d", name, wins[name]))
	}
	return page.If(len(best) > 0, "Of "+page.Count(len(best), "timed case")+", the fastest is "+
		page.Enumerate(winners)+".")
}

// SharedScores is the doubt that HasSharedScores raises.
const SharedScores = "Every profile has the same task scores. " +
	"In DotCache's published document they came from the uncompressed model's tokens."

// HasSharedScores says that moeval did not write the document, and that in each of its cases all profiles score the
// same, as they must if one set of tokens was scored for them all.
func (d Compared) HasSharedScores() (shared bool) {
	scores := map[place]float64{}
	for _, row := range d.Rows {
		verdict, score := Answer{F1: row.F1, Success: row.Success}.judge()
		if verdict == "" {
			continue
		}
		first, seen := scores[row.place()]
		if seen && first != score {
			return false
		}
		scores[row.place()], shared = score, shared || seen
	}
	return shared && !d.Own
}

// note says how to read one of the document's sections.
func (d Compared) note(section string) string {
	switch {
	case section == BackendTruth && d.Own:
		return "KLD, top-1 and match are against dense. Times are those of " + d.Hardware + "."
	case section == BackendTruth:
		return "In DotCache's published document, match is taken to be against exact, which is a 4-bit cache and " +
			"not dense."
	case !d.Own:
		return page.If(d.HasSharedScores(), SharedScores)
	case section == CompactTask:
		return "From each profile's own tokens. " +
			"Success is on every instance of this task; the run's own report has all tasks."
	}
	return "From each profile's own tokens. F1 is the mean over all rows."
}

func (d Compared) table(section string) page.Table {
	// Nothing in a document of ours was rounded, however few its digits; and it has one model.
	time, kld, top1, figure := page.ThreeDigits, page.ThreeDigits, page.Percent, page.ThreeDigits
	if !d.Own {
		time, figure = page.AsGiven(page.FiveDigits), page.AsGiven(page.FourDigits)
		kld, top1 = page.AsGiven(kld), page.AsGiven(top1)
	}
	title := d.Name + ": KV-cache profiles" + page.If(d.Own, " of "+strings.Join(d.Models(), ", ")) + ", " + section
	g := page.NewGrid(title, d.note(section))
	for _, r := range d.Rows {
		if r.Section != section {
			continue
		}
		g.Row().Label("model", page.If(!d.Own, r.Model))
		g.Number("context", page.NoDecimals, page.Float(&r.Context)).Naming().Label("profile", r.Name)
		g.Number("ms", time, r.LatencyMilliseconds).Key("latency_ms")
		g.Number("bytes", page.Grouped, page.Float(r.ResidentBytes)).Key("resident_bytes")
		g.Number("mean KLD", kld, r.MeanKLD).Key("mean_kld").Interval(page.ThreeDigits, r.MeanKLDCI)
		g.Number("top-1 %", top1, r.Top1).Key("top1_agreement_pct")
		g.YesOrNo("match", r.OutputMatch).Key("output_match")
		g.Number("M3 share", figure, r.M3Fraction).Key("m3_fraction")
		g.Number("selector µs", figure, r.SelectorMicroseconds).Key("selector_us")
		g.Text(page.If(section == LongBenchMini, "first row's ")+"task", r.Task).Key("task")
		g.YesOrNo("success", r.Success).Number("F1", figure, r.F1).Key("qa_f1")
		fillVerdicts(g, r.Verdicts)
	}
	return g.Table().Named("kv-" + strings.ReplaceAll(section, "_", "-"))
}
