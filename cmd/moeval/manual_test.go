package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
)

var (
	quotedFlag  = regexp.MustCompile("`(--[a-z][a-z0-9-]*)")
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func manualPages(t *testing.T) (pages []string) {
	for _, pattern := range []string{"README.md", "CHANGELOG.md", "docs/*.md", "docs/*/*.md"} {
		found, err := filepath.Glob(filepath.Join(testenv.Root(t), pattern))
		evalstest.Must(t, err)
		pages = append(pages, found...)
	}
	return pages
}

// anchorsIn returns the names that GitHub gives to a page's headings.
func anchorsIn(text string) (anchors []string) {
	for _, heading := range headingLine.FindAllStringSubmatch(text, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTheManualsLinksResolve(t *testing.T) {
	for _, page := range manualPages(t) {
		for _, link := range localLink.FindAllStringSubmatch(readText(t, page), -1) {
			path, anchor := link[1], link[2]
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			_, err := os.Stat(target)
			if err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchorsIn(readText(t, target)), anchor) {
				t.Errorf("%s links to no heading %s#%s", page, path, anchor)
			}
		}
	}
}

func TestTheManualsFlagsExist(t *testing.T) {
	// Besides --help, these are other programs' flags.
	known := strings.Fields(`--help --api-key --hf-token --max-logprobs --tensor-type-file --ubatch-size --windows
		--enable-cache-report --enable-deterministic-inference --enable-prompt-tokens-details --custom-q`)
	for _, command := range newRoot(nil).Commands() {
		known = append(known, strings.Fields(command.Flags().FlagUsages())...)
	}
	for _, page := range manualPages(t) {
		for _, flag := range quotedFlag.FindAllStringSubmatch(readText(t, page), -1) {
			if !slices.Contains(known, flag[1]) {
				t.Errorf("%s names the flag %s", page, flag[1])
			}
		}
	}
}
