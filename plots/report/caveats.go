package report

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
)

// remarks quotes the caveats in both reports, and the other warnings in the HTML alone.
func remarks(caveats, warnings []string) (parts []part) {
	if len(caveats) > 0 {
		parts = append(parts, part{Brief: true, Caveats: caveats})
	}
	isCaveat := func(warning string) bool { return slices.Contains(caveats, warning) }
	others := slices.DeleteFunc(slices.Clone(warnings), isCaveat)
	if len(others) > 0 {
		parts = append(parts, part{Warnings: others})
	}
	return parts
}

// addInputs takes the names of a run's files and servers, which its caveats may hold.
func (n publicNames) addInputs(run results.Run) {
	for _, flag := range []string{"ref", "coder", "calibration", "profile", "python", "server", "url"} {
		for name := range strings.SplitSeq(settingText(run.Settings[flag]), ", ") {
			n.add(name)
		}
	}
	for _, data := range run.Fingerprints.Data {
		n.add(data.Source)
	}
}

var (
	// serversWords is what a caveat quotes of a server's first error, which may hold anything.
	serversWords = regexp.MustCompile(`(?s) \(the first: .*\)`)
	ipAddress    = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}(:\d+)?\b|\[[\da-fA-F]*:[\da-fA-F:]*\](:\d+)?`)
	slashed      = regexp.MustCompile(`[^\s("']+[/\\]\S*[^\s.,;:)"']`)
)

// publicCaveat goes further than the replacer, since a caveat may quote an error that names any file or host.
func (n publicNames) publicCaveat(text string) string {
	text = n.replacer()(serversWords.ReplaceAllString(text, ""))
	text = slashed.ReplaceAllStringFunc(text, func(word string) string {
		_, err := os.Lstat(word)
		if err != nil && !file.MatchString(word) {
			return word
		}
		return lastElement(word)
	})
	text = ipAddress.ReplaceAllString(text, "its address")
	for name := range n {
		address, err := url.Parse(name)
		if err == nil && strings.HasPrefix(address.Scheme, "http") && address.Hostname() != "" {
			host := regexp.MustCompile(`\b` + regexp.QuoteMeta(address.Hostname()) + `(:\d+)?\b`)
			text = host.ReplaceAllString(text, "its address")
		}
	}
	return text
}
