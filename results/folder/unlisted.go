package folder

import (
	"encoding/base64"
	"html"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/campaign"
)

// The names that runs without a list of their files gave. They tell a figure from the user's copy of it. Nothing is
// ever added here.
var (
	unlistedFigure = regexp.MustCompile(`^(set\d+-)?((kld|aime2025|livecodebench|longbench)-)?(` +
		`layer-(cosines|errors|attribution|routing|weights)|kld-(distribution|size|tails)|mean-kld|flips|grades|` +
		`tier-shares|task-scores|paired-(kld|scores|grades)|(layer|attribution|expert)-heat-map|hit-rates|` +
		`expert-layers|pruning-(speed|size|routing)|campaign-(coverage|checks)|` +
		`kv-(speed|backend-truth|compact-task|longbench(-mini)?|ratios|latency|tasks|kld-bytes-\d+))\.svg$`)
	unlistedTable = regexp.MustCompile(`^(ranking|paired-(kld|scores)|scores|tails|domains|tiers|(costliest-)?layers|` +
		`grades|pruning(-speed|-routing)?|coverage|checks|cells|campaign-(cells|matrix|checks|rates|agreement)|` +
		`kv-(backend-truth|compact-task|longbench(-mini)?|ratios|profiles|steps|tasks|selector(-weights)?|settings|` +
		`divergence|bytes|packing|task-rates))(-\d+)?\.md$`)
	unlistedLog = regexp.MustCompile(`^\d+-(e2e|runtime|benchmark)\.log$`)
)

// provenFiles stands in for the list of files, which the first release's run.json lacks. A file counts only if that
// command with those settings wrote one of its name, and its content shows that it is moeval's.
func provenFiles(dir string, run results.Run) []string {
	names := append(provenResults(dir, run), provenIllustrations(dir, run)...)
	names = append(names, provenLogs(dir, run)...)
	for _, coder := range run.Coders {
		inner := filepath.Join(dir, coder.Folder)
		own, ours := readRun(inner)
		// Another run may have been put in its place.
		if !ours || len(own.Files) > 0 || len(own.Coders) > 0 || own.Command != run.Command ||
			!reflect.DeepEqual(own.Settings["coder"], run.Settings["coder"]) {
			continue
		}
		for _, name := range provenFiles(inner, own) {
			names = append(names, coder.Folder+"/"+name)
		}
	}
	return names
}

// provenResults looks at the files that lie directly in a run's folder.
func provenResults(dir string, run results.Run) []string {
	// What each file begins with.
	marks := map[string]string{
		results.TokensFile: "PAR1", results.ShardFile: results.BinaryMark, results.SamplesFile: rowMark,
		results.ExchangesFile: rowMark,
	}
	// What each file holds somewhere. A sweep's result is the only document without a version.
	words := map[string][]string{
		results.RunFile:            {`"moeval_version"`},
		results.ResultFile:         {`"format_version"`, `"k_experts"`},
		results.ProfileFile:        {`"expert_profile"`},
		results.ManifestFile:       {`{`}, // any manifest, since a campaign began by saving its own
		results.JUnitFile:          {`name="moeval campaign"`},
		results.ReportHTMLFile:     {"<footer>Measured with moeval", "<footer>Compared with moeval"},
		results.ReportMarkdownFile: {"\nMeasured with moeval", "\nCompared with moeval"},
	}
	if run.Command == "prune" { // which saved no profile then, so any is the user's
		delete(words, results.ProfileFile)
	}
	names := resultsOf(run)
	if run.Settings["mode"] == nil &&
		strings.Contains(readText(filepath.Join(dir, results.ResultFile)), `"mode": "generate"`) {
		names = append(names, results.SamplesFile)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		file := filepath.Join(dir, name)
		if mark, known := marks[name]; known {
			return !beginsLike(file, mark)
		}
		text := readText(file)
		return !slices.ContainsFunc(words[name], func(word string) bool { return strings.Contains(text, word) })
	})
}

// provenIllustrations finds the figures and the tables that report.html shows. Each has two files.
func provenIllustrations(dir string, run results.Run) (names []string) {
	page := html.UnescapeString(readText(filepath.Join(dir, results.ReportHTMLFile)))
	figures, _ := os.ReadDir(filepath.Join(dir, results.PlotsFolder))
	for _, entry := range figures {
		stem, isSVG := strings.CutSuffix(path.Join(results.PlotsFolder, entry.Name()), ".svg")
		if !isSVG || !unlistedFigure.MatchString(entry.Name()) {
			continue
		}
		drawing := readText(filepath.Join(dir, stem+".svg"))
		if !strings.Contains(page, ";base64,"+base64.StdEncoding.EncodeToString([]byte(drawing))+`"`) {
			continue
		}
		names = append(names, stem+".svg")
		if beginsLike(filepath.Join(dir, stem+".png"), "\x89PNG") {
			names = append(names, stem+".png")
		}
	}
	if run.Command != "compare" && run.Command != "prune" && len(run.Coders) == 0 {
		return names
	}
	tables, _ := os.ReadDir(filepath.Join(dir, results.TablesFolder))
	for _, entry := range tables {
		stem, isMarkdown := strings.CutSuffix(path.Join(results.TablesFolder, entry.Name()), ".md")
		if !isMarkdown || !unlistedTable.MatchString(entry.Name()) {
			continue
		}
		// A heading, then the table; and in the CSV file, a row for each of its rows.
		heading, rest, _ := strings.Cut(readText(filepath.Join(dir, stem+".md")), "\n\n| ")
		title, headed := strings.CutPrefix(html.UnescapeString(strings.ReplaceAll(heading, `\`, "")), "## ")
		shown := ">" + title + "<"
		if slash := strings.LastIndex(title, "/"); slash >= 0 { // the page has no path's folders
			shown = title[slash+1:] + "<"
		}
		if !headed || rest == "" || !strings.Contains(page, shown) {
			continue
		}
		names = append(names, stem+".md")
		if strings.Count(readText(filepath.Join(dir, stem+".csv")), "\n") == strings.Count(rest, "\n| ") {
			names = append(names, stem+".csv")
		}
	}
	return names
}

// provenLogs finds the logs that a campaign's result names. One that is unfinished began by removing all others.
func provenLogs(dir string, run results.Run) (names []string) {
	if run.Command != campaign.Kind {
		return nil
	}
	result := readText(filepath.Join(dir, results.ResultFile))
	entries, _ := os.ReadDir(filepath.Join(dir, results.LogsFolder))
	for _, entry := range entries {
		name := path.Join(results.LogsFolder, entry.Name())
		if unlistedLog.MatchString(entry.Name()) && (underWay(dir) || strings.Contains(result, `"`+name+`"`)) {
			names = append(names, name)
		}
	}
	return names
}

// readText is empty for anything but a plain file of a document's size.
func readText(path string) string {
	if !plainFile(path) {
		return ""
	}
	text, _ := files.Read(path, files.DocumentLimit)
	return string(text)
}
