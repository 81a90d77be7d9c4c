package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/prune"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// This file words the commands that follow from a sweep. They come from its recorded settings and not from what was
// typed, which for merged shards is another command.

// sweepFlags bear on a sweep's figures. Each is given with the recorded value that goes without saying.
var sweepFlags = [][2]string{
	{"ref"}, {"profile"}, {"calibration", datasets.Sample}, {"calibration-limit"}, {"keep"}, {"criterion"},
	{"seed", "0"}, {"data", datasets.Sample}, {"ctx"}, {"limit"}, {"precision", task.Auto}, {"weights-only"},
	{"rubric", "built-in"}, {"max-tokens"}, {"device", prune.Here}, {"cache-experts"}, {"expert-format"},
	{"lambda", fmt.Sprint(defaultLambda)}, {"protect", fmt.Sprint(defaultProtect)},
}

// sweepCommand has spell reword each value of a flag.
func sweepCommand(settings map[string]any, spell func(flag, value string) string) []string {
	words := []string{"moeval", "prune"}
	for _, flag := range sweepFlags {
		name, values := flag[0], settingValues(settings[flag[0]])
		switch {
		case len(values) == 0 || slices.Equal(values, flag[1:]):
		case settings[name] == true:
			words = append(words, "--"+name)
		case name == "keep" || name == "criterion":
			words = append(words, "--"+name, strings.Join(values, ","))
		default:
			for _, value := range values {
				words = append(words, "--"+name, spell(name, value))
			}
		}
	}
	return words
}

// settingValues takes a setting as it was recorded, or as run.json gives it back.
func settingValues(setting any) (values []string) {
	switch value := reflect.Indirect(reflect.ValueOf(setting)); value.Kind() {
	case reflect.Invalid:
	case reflect.Slice:
		for index := range value.Len() {
			values = append(values, fmt.Sprint(value.Index(index)))
		}
	default:
		values = append(values, fmt.Sprint(value))
	}
	return values
}

// repeatingCommand is for the public, so files go by their names alone.
func repeatingCommand(record results.Run) []string {
	return sweepCommand(record.Settings, func(flag, value string) string {
		switch flag {
		case "ref":
			return page.Names{}.Add(value)
		case "profile": // of which the sweep's folder has a copy
			return results.ProfileFile
		case "data":
			source := parseSource(value)
			return page.If(source.Domain != "", source.Domain+"=") + filepath.Base(source.Path)
		}
		return filepath.Base(value)
	})
}

// savingCommands each give one of the result's Choices its row again, and save it. dir is the sweep's folder.
func savingCommands(result prunedoc.Result, record results.Run, dir string) (commands [][]string) {
	settings := maps.Clone(record.Settings)
	settings["profile"], settings["calibration"], settings["calibration-limit"] = dir, nil, nil
	for _, row := range result.Choices() {
		if row.Checkpoint == "" { // as with shards of the first release, which have no profile either
			continue
		}
		settings["keep"], _, _ = strings.Cut(strings.TrimPrefix(*row.Coder, "prune:"), ",")
		settings["criterion"] = *row.Criterion
		words := sweepCommand(settings, func(_, value string) string { return value })
		if settings["stream"] == true {
			words = append(words, "--stream")
		}
		commands = append(commands, append(words, "--write", row.Checkpoint))
	}
	return commands
}
