package main

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseSharedPipes refuses a pipe that is named twice. Its second reader would find it empty, or wait for ever.
func refuseSharedPipes(command *cobra.Command) error {
	type use struct {
		flag, path string
		file       os.FileInfo
	}
	var uses []use
	for _, name := range []string{"responses", "data", "calibration", "text", "rubric"} {
		for _, path := range namedPaths(command.Flags().Lookup(name)) {
			file, err := os.Stat(path)
			if path == "-" {
				file, err = os.Stdin.Stat()
			}
			if path != "-" && (err != nil || file.Mode().IsRegular() || file.IsDir()) {
				continue
			}
			for _, earlier := range uses {
				if path == "-" && earlier.path == "-" || os.SameFile(earlier.file, file) {
					what := "the same pipe"
					if path == "-" || earlier.path == "-" {
						what = "standard input"
					}
					return usagef("--%s %s and --%s %s both name %s, which can be read only once: save it to a file", earlier.flag, earlier.path, name, path, what)
				}
			}
			uses = append(uses, use{name, path, file})
		}
	}
	return nil
}

// namedPaths gives the files that the command line names with a flag, which may be nil.
func namedPaths(flag *pflag.Flag) (paths []string) {
	for _, text := range valuesOf(flag) {
		if flag.Name == "data" || flag.Name == "calibration" {
			text = parseData(text).Path
		}
		paths = append(paths, text)
	}
	return paths
}
