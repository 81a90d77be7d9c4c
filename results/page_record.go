package results

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// NewPage begins the page of a run's document. names are those of models and data that its texts hold.
func (r Run) NewPage(title, subtitle string, names ...string) page.Page {
	p := page.Page{Title: title, Subtitle: subtitle, Names: page.Names{}}
	date := page.If(!r.Started.IsZero(), "on "+r.Started.Format("2006-01-02"))
	p.Footer = page.Join(" ", "Measured with moeval", r.Version, date) + "."
	// Its caveats may name any of its files and servers.
	for _, flag := range []string{
		"ref", "coder", "calibration", "profile", "imatrix", "from", "sensitivities", "python", "server", "url",
	} {
		names = append(names, strings.Split(settingText(r.Settings[flag]), ", ")...)
	}
	for _, data := range r.Fingerprints.Data {
		names = append(names, data.Source)
	}
	for _, name := range names {
		p.Names.Add(name)
	}
	return p
}

// AddSettings ends a page with the run's record, after the facts that its command adds.
func (r Run) AddSettings(p *page.Page, facts page.Facts) {
	if len(r.Arguments) > 0 {
		facts.Add("Command", page.Command(append([]string{"moeval"}, r.Arguments...)))
	}
	if !r.Started.IsZero() {
		facts.Add("Started", r.Started.Format("2006-01-02 15:04:05 -0700"))
	}
	facts.Add("Left to the CPU", page.Join(", ", r.FellBack...))
	var resolved page.Facts
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		resolved.Add(name, settingText(r.Settings[name]))
	}
	resolved.Add("ref's fingerprint", r.Fingerprints.Ref)
	resolved.Add("coder's fingerprint", r.Fingerprints.Coder)
	resolved.Add("tokens' fingerprint", r.Fingerprints.TokenIDs)
	resolved.Add("calibration's fingerprint", r.Fingerprints.Calibration)
	resolved.Add("imatrix's fingerprint", r.Fingerprints.Imatrix)
	for _, data := range r.Fingerprints.Data {
		resolved.Add("data's fingerprint", data.Fingerprint+" ("+data.Source+")")
	}
	section := p.Add("Settings")
	section.Facts(page.Report, facts)
	section.Fold("Every setting, and fingerprints").Facts(page.Report, resolved)
}

func settingText(setting any) string {
	switch value := reflect.Indirect(reflect.ValueOf(setting)); value.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.Slice:
		items := make([]string, value.Len())
		for i := range items {
			items[i] = settingText(value.Index(i).Interface())
		}
		return strings.Join(items, ", ")
	default:
		return fmt.Sprint(value.Interface())
	}
}
