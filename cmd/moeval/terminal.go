package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/machine"
)

func isTerminal(output io.Writer) bool {
	file, ok := output.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func wantsColour(output io.Writer) bool { return isTerminal(output) && os.Getenv("NO_COLOR") == "" }

// printable spells out control characters other than newlines and tabs, since messages quote names from
// files that others made.
func printable(text string) string {
	var safe strings.Builder
	for _, character := range strings.TrimRight(text, "\n") {
		if unicode.IsControl(character) && character != '\n' && character != '\t' {
			safe.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		} else {
			safe.WriteRune(character)
		}
	}
	return safe.String()
}

// console is standard error, which shows progress, notes and warnings.
type console struct {
	stderr   io.Writer
	progress *progressReporter
	warned   map[string]bool
}

func newConsole(stderr io.Writer) *console {
	return &console{stderr, newProgressReporter(stderr), map[string]bool{}}
}

func (c *console) note(text string) {
	c.progress.Clear()
	fmt.Fprintf(c.stderr, "note: %s\n", printable(text))
}

// warn gives each warning once.
func (c *console) warn(warnings ...string) {
	for _, warning := range warnings {
		if !c.warned[warning] {
			c.progress.Clear()
			fmt.Fprintf(c.stderr, "warning: %s\n", printable(warning))
			c.warned[warning] = true
		}
	}
}

func (c *console) showDownload(file string, done, total int64) {
	c.progress.Update("downloading "+file, float64(done)/float64(max(total, 1)), machine.FormatBytes(total))
}

// withHubNotices has the Hub's notices printed. They come from any goroutine, so they cannot use a console: on a
// terminal they erase its progress, which its next update draws again.
func withHubNotices(ctx context.Context, stderr io.Writer) context.Context {
	erase := ""
	if isTerminal(stderr) {
		erase = eraseBelow
	}
	return hub.WithNotices(ctx, func(text string) { fmt.Fprintf(stderr, "%snote: %s\n", erase, printable(text)) })
}

// toldSize is a terminal's number of columns and of lines, and 0 for any other output.
func toldSize(output io.Writer) (width, height int) {
	if file, isFile := output.(*os.File); isFile {
		width, height, _ = term.GetSize(int(file.Fd()))
	}
	return max(width, 0), max(height, 0)
}

// sizeOf takes a terminal that does not tell its size to have the usual one.
func sizeOf(terminal io.Writer) (width, height int) {
	width, height = toldSize(terminal)
	return cmp.Or(width, usualWidth), cmp.Or(height, usualHeight)
}

const usualWidth, usualHeight = 80, 24
