package main

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/datasets"
)

var (
	// fileFlags name a file, or a folder of which a command reads nothing that a run could have written.
	fileFlags = []string{"ref", "coder", "text", "rubric", "device", "python", "server", "best", "prompts", "jieba"}
	// fileOrFolderFlags name a file, or a folder that may be a run's, and whose files are read.
	fileOrFolderFlags = []string{"data", "calibration", "responses", "profile", "control"}
)

// inputFiles lists the files that a command's flags have it read. Some of the names may be no file's.
func inputFiles(command *cobra.Command) (files []string) {
	for _, name := range slices.Concat(fileFlags, fileOrFolderFlags) {
		for _, path := range namedPaths(command.Flags().Lookup(name)) {
			switch {
			case path == "-": // which the shell may have opened on a file
				files = append(files, os.Stdin.Name())
			case slices.Contains(fileOrFolderFlags, name) && path != datasets.Sample && isFolder(path):
				files = append(files, entriesOf(path)...)
			default:
				files = append(files, path)
			}
		}
	}
	return files
}

// entriesOf gives the paths of what lies directly in a folder.
func entriesOf(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // whoever reads the input reports its error
	for _, entry := range entries {
		// Not filepath.Join, which takes link/.. for the folder that holds the link.
		paths = append(paths, dir+string(filepath.Separator)+entry.Name())
	}
	return paths
}
