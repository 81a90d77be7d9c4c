// Package layout_test holds the repository to its design: a fixed top level, and imports that run one way.
package layout_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

const module = "github.com/moeval/moeval/"

// mayImport lists, for each part, the other parts that it may import. A part covers its code under the root
// internal/ too.
var mayImport = map[string][]string{
	"kernels":    {},
	"metrics":    {"kernels"},
	"datasets":   {"hub", "bounded", "budget"},
	"bounded":    {},
	"budget":     {},
	"caveat":     {},
	"filelock":   {},
	"atomicfile": {},
	"hub":        {"bounded", "filelock", "atomicfile"},
	"machine":    {},
	"paths":      {},
	"secrets":    {"bounded"},
	"results":    {"metrics", "caveat", "bounded", "filelock", "atomicfile", "secrets"},
	"engine": {
		"kernels", "metrics", "caveat", "bounded", "budget", "hub", "paths", "filelock", "atomicfile", "secrets",
	},
	"evals": {"budget", "caveat", "secrets", "engine", "datasets", "metrics", "results"},
	"plots": {"results", "metrics"},
	"cmd": {
		"kernels", "metrics", "datasets", "budget", "hub", "machine", "paths", "secrets", "results", "engine", "evals",
		"plots", "caveat",
	},
	// Programs for developers stand outside the product, as cmd does.
	"tools": {"kernels", "metrics", "datasets", "hub", "machine", "results", "engine", "evals", "plots"},
}

// forTests may import anything, and be imported by tests alone.
var forTests = []string{
	"internal/layout", "internal/testenv", "internal/testmodel", "internal/testrun", "internal/hub/hubtest", "internal/results/example",
	"internal/engine/server/servertest", "internal/results/schema/schematest", "internal/engine/probe/probetest",
}

// engineFront is all that evals may see of the engine.
var engineFront = []string{
	"engine", "internal/engine/lineup", "internal/engine/stream", "internal/engine/generate", "internal/engine/trial", "internal/engine/paging",
	"internal/engine/probe", "internal/engine/launch", "internal/engine/saving", "internal/engine/rounding",
}

func part(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "internal/"), "/")
	return name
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

func TestImports(t *testing.T) {
	seen := map[string]bool{}
	for line := range strings.Lines(goCommand(t, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		if slices.Contains(forTests, importer) {
			continue
		}
		own := part(importer)
		if seen[own] = true; mayImport[own] == nil {
			t.Errorf("%s belongs to no part of the table", importer)
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			switch other := part(imported); {
			case path == "testing" || ours && slices.Contains(forTests, imported):
				t.Errorf("%s imports %s, which is for tests", importer, imported)
			case ours && other != own && !slices.Contains(mayImport[own], other),
				ours && own == "evals" && other == "engine" && !slices.Contains(engineFront, imported):
				t.Errorf("%s may not import %s", importer, imported)
			}
		}
	}
	if !seen["cmd"] || !seen["kernels"] {
		t.Errorf("found only the parts %v", seen)
	}
}

func TestTopLevel(t *testing.T) {
	fixed := []string{"cmd", "datasets", "docs", "engine", "evals", "internal", "kernels", "metrics", "plots", "results", "tools"}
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
