package report

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/wording"
)

func footer(run results.Run) string {
	text := strings.TrimSpace("Measured with moeval " + run.Version)
	if !run.Started.IsZero() {
		text += " on " + run.Started.Format("2006-01-02")
	}
	return text + "."
}

func runSettings(folder results.Folder) []part {
	document, seconds, sandbox := folder.Document, 0.0, ""
	for _, block := range document.Blocks() {
		seconds += block.WallSeconds
		if g := block.Generation; g != nil && len(g.Sandbox) > 0 {
			sandbox = strings.Join(g.Sandbox, ", ")
		}
	}
	return settings(folder.Run, fact{"Coder", document.Model}, fact{"Ref", document.BaseModel}, fact{"Protocol", document.Protocol},
		fact{"Precision", document.Precision}, fact{"Shards", document.ShardsEvaluated}, fact{"Sandbox", sandbox},
		fact{"Hardware", document.Hardware}, fact{"Wall time", wording.Duration(seconds)})
}

// settings shows a run's record, after the facts that its command adds.
func settings(run results.Run, own ...fact) []part {
	if len(run.Arguments) > 0 {
		own = append(own, fact{"Command", wording.Command(append([]string{"moeval"}, run.Arguments...))})
	}
	if !run.Started.IsZero() {
		own = append(own, fact{"Started", run.Started.Format("2006-01-02 15:04:05 -0700")})
	}
	var resolved []fact
	for _, name := range slices.Sorted(maps.Keys(run.Settings)) {
		resolved = append(resolved, fact{name, settingText(run.Settings[name])})
	}
	prints := run.Fingerprints
	resolved = append(resolved, fact{"ref's fingerprint", prints.Ref}, fact{"coder's fingerprint", prints.Coder}, fact{"tokens' fingerprint", prints.TokenIDs})
	resolved = append(resolved, fact{"calibration's fingerprint", prints.Calibration})
	for _, data := range prints.Data {
		resolved = append(resolved, fact{"data's fingerprint", data.Fingerprint + " (" + data.Source + ")"})
	}
	return append([]part{facts(own...)}, folded("Every setting, and fingerprints", facts(resolved...))...)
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
