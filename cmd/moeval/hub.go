package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/moeval/moeval/internal/hub"
)

// withHubNotices has the Hub's notices printed. They come from any goroutine, so they cannot use a command's
// progress reporter: on a terminal they overwrite its bar, which its next update draws again.
func withHubNotices(ctx context.Context, stderr io.Writer) context.Context {
	clearLine := ""
	if isTerminal(stderr) {
		clearLine = "\r\x1b[K"
	}
	return hub.WithNotices(ctx, func(text string) { fmt.Fprintf(stderr, "%snote: %s\n", clearLine, printable(text)) })
}

// fetchHubFiles downloads each file that a flag names by an hf:// URI, and puts its cached path in the URI's place.
func fetchHubFiles(command *cobra.Command, _ []string) error {
	downloads := newExecution(command, &runFlags{})
	defer downloads.progress.Clear()
	fetch := func(flag, text string) (string, error) {
		name := parseData(text).Path
		if !hub.IsURI(name) {
			return text, nil
		}
		uri, valid := hub.ParseURI(name)
		if !valid || uri.File == "" {
			return "", usagef("--%s %s names no file: write hf://datasets/org/name[@revision]/FILE", flag, name)
		}
		client := hub.New(downloads.download)
		path, err := client.File(command.Context(), uri.Kind, uri.Repository, uri.Revision, uri.File)
		return strings.TrimSuffix(text, name) + path, err
	}
	for _, name := range []string{"data", "calibration", "responses", "text", "rubric"} {
		if err := editValues(command.Flags().Lookup(name), fetch); err != nil {
			return err
		}
	}
	return nil
}

// editValues replaces each value of a flag that was given.
func editValues(flag *pflag.Flag, edit func(flag, value string) (string, error)) error {
	if flag == nil || !flag.Changed {
		return nil
	}
	list, repeatable := flag.Value.(pflag.SliceValue)
	if !repeatable {
		value, err := edit(flag.Name, flag.Value.String())
		if err != nil || value == flag.Value.String() {
			return err
		}
		return flag.Value.Set(value)
	}
	values := list.GetSlice()
	for index := range values {
		var err error
		if values[index], err = edit(flag.Name, values[index]); err != nil {
			return err
		}
	}
	return list.Replace(values)
}
