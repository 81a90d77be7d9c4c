package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

const module = "github.com/moeval/moeval/"

// mayImport is the table of docs/design.md: for each top-level folder, the others that it may import.
var mayImport = map[string][]string{
	"internal": {},
	"kernels":  {"internal"},
	"metrics":  {"internal", "kernels"},
	"datasets": {"internal"},
	"results":  {"internal", "metrics"},
	"engine":   {"internal", "kernels", "metrics"},
	"evals":    {"internal", "engine", "datasets", "metrics", "results"},
	"plots":    {"internal", "results", "metrics"},
	"cmd":      {"internal", "kernels", "metrics", "datasets", "results", "engine", "evals", "plots"},
	"tools":    {"internal", "kernels", "metrics", "datasets", "results", "engine", "evals", "plots"},
}

// engineFront is all that evals may see of the engine: no architecture, block or container.
var engineFront = []string{
	"engine", "engine/llm", "engine/stream", "engine/generate", "engine/paging", "engine/saving", "engine/server/probe",
	"engine/mixing", "engine/imatrix",
}

func topFolder(path string) string {
	name, _, _ := strings.Cut(path, "/")
	return name
}

// isTestSupport says whether a package may be imported by tests alone.
func isTestSupport(path string) bool {
	return strings.HasSuffix(path, "test") || path == "testing" || path == "internal/testenv"
}

func goCommand(t *testing.T, arguments ...string) string {
	command := exec.CommandContext(t.Context(), testenv.Program(t, "go"), arguments...)
	command.Dir, command.Stderr = testenv.Root(t), os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

// imports lists, for each package, those that it imports. Ours lack the module's name.
func imports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	for line := range strings.Lines(goCommand(t, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		paths := strings.Fields(strings.ReplaceAll(line, module, ""))
		all[paths[0]] = paths[1:]
	}
	if len(all["cmd/moeval"]) == 0 {
		t.Fatalf("the command is not among %v", all)
	}
	return all
}

func TestImports(t *testing.T) {
	all := imports(t)
	for importer, paths := range all {
		own := topFolder(importer)
		if mayImport[own] == nil {
			t.Errorf("%s belongs to no folder of the table", importer)
		}
		for _, imported := range paths {
			_, ours := all[imported]
			other := topFolder(imported)
			switch {
			case isTestSupport(imported) && !isTestSupport(importer):
				t.Errorf("%s imports %s, which is for tests", importer, imported)
			case !ours || other == own:
			case !slices.Contains(mayImport[own], other):
				t.Errorf("%s may not import %s", importer, imported)
			case own == "evals" && other == "engine" && !isTestSupport(importer) &&
				!slices.Contains(engineFront, imported):
				t.Errorf("%s sees too much of the engine: %s", importer, imported)
			}
		}
	}
}

func TestTopLevel(t *testing.T) {
	fixed := []string{
		"cmd", "datasets", "docs", "engine", "evals", "internal", "kernels", "metrics", "plots", "results", "tools",
	}
	entries, err := os.ReadDir(testenv.Root(t))
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, entry := range entries {
		name := entry.Name()
		made := name == "bin" || name == "dist" || name == "runs" // by building and running; git ignores them
		if entry.IsDir() && !made && !strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".go") {
			found = append(found, name)
		}
	}
	if !slices.Equal(found, fixed) {
		t.Errorf("the top level has %v, want %v", found, fixed)
	}
}

// `go install` refuses a module that replaces another.
func TestNoReplacedModules(t *testing.T) {
	if listing := goCommand(t, "mod", "edit", "-json"); strings.Contains(listing, `"New"`) {
		t.Errorf("go.mod has a replace line:\n%s", listing)
	}
}

// Merely importing purego would make the Linux program dynamically linked.
func TestTheDefaultBuildImportsNoPurego(t *testing.T) {
	listing := goCommand(t, "list", "-tags=", "-deps", "./cmd/moeval")
	if !strings.Contains(listing, "spf13/cobra") || strings.Contains(listing, "purego") {
		t.Errorf("it imports:\n%s", listing)
	}
}
