package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/schema"
)

// surface lists what programs may rely on: commands, flags, exit statuses, JSON keys and exported Go names.
func surface(t *testing.T) (lines []string) {
	lines = append(lines, fmt.Sprintf("status done %d, error %d, usage %d, gate %d, interrupted %d", statusDone, statusError, statusUsage, statusGate, statusInterrupted))
	for _, command := range newRoot(nil).Commands() {
		lines = append(lines, "command "+command.Name())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("flag %s --%s %s %s", command.Name(), flag.Name, flag.Value.Type(), flag.DefValue)))
		})
	}
	for _, document := range schema.Documents {
		text, err := document.Published()
		evalstest.Must(t, err)
		lines = append(lines, keysOf("key "+document.Name, decode[any](t, string(text)))...)
	}
	for _, name := range []string{"datasets", "engine", "evals", "kernels", "metrics", "plots", "results"} {
		files, _ := filepath.Glob(filepath.Join(testenv.Root(t), name, "*.go"))
		for _, path := range slices.DeleteFunc(files, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			evalstest.Must(t, err)
			lines = append(lines, exported("go "+name+".", file)...)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// keysOf gives a line for each key of a schema, with its types.
func keysOf(path string, node any) (lines []string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			lines = append(lines, keysOf(path, item)...)
		}
	case map[string]any:
		for word, value := range node {
			members, _ := value.(map[string]any)
			if !slices.Contains([]string{"properties", "patternProperties", "$defs"}, word) {
				lines = append(lines, keysOf(path, value)...)
				continue
			}
			for name, member := range members {
				described, _ := member.(map[string]any)
				if own := path + "." + name; word == "$defs" {
					lines = append(lines, keysOf(own, member)...)
				} else if kind := described["type"]; kind != nil {
					lines = append(append(lines, fmt.Sprint(own, " ", kind)), keysOf(own, member)...)
				} else {
					lines = append(append(lines, own), keysOf(own, member)...)
				}
			}
		}
	}
	return lines
}

func exported(prefix string, file *ast.File) (lines []string) {
	add := func(owner string, names []*ast.Ident, kind string) {
		for _, name := range names {
			if name.IsExported() {
				lines = append(lines, strings.TrimSpace(prefix+owner+name.Name+" "+kind))
			}
		}
	}
	typesOf := func(fields *ast.FieldList) (all []string) {
		for index := 0; fields != nil && index < len(fields.List); index++ {
			all = append(all, slices.Repeat([]string{types.ExprString(fields.List[index].Type)}, max(1, len(fields.List[index].Names)))...)
		}
		return all
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if owner := strings.TrimPrefix(strings.Join(typesOf(node.Recv), ""), "*"); owner == "" || ast.IsExported(owner) {
				add(strings.TrimPrefix(owner+".", "."), []*ast.Ident{node.Name}, fmt.Sprint(typesOf(node.Type.Params), typesOf(node.Type.Results)))
			}
		case *ast.ValueSpec:
			add("", node.Names, "")
		case *ast.TypeSpec:
			add("", []*ast.Ident{node.Name}, "")
			if structure, is := node.Type.(*ast.StructType); is && node.Name.IsExported() {
				for _, field := range structure.Fields.List {
					add(node.Name.Name+".", field.Names, types.ExprString(field.Type))
				}
			}
		default:
			return true
		}
		return false
	})
	return lines
}

// The list only grows: MOEVAL_PIN=1 adds what is new, and nothing removes a line.
func TestWhatWasReleasedIsKept(t *testing.T) {
	const path = "testdata/released.txt"
	pinned, now := strings.FieldsFunc(readText(t, path), func(r rune) bool { return r == '\n' }), surface(t)
	for _, line := range pinned {
		if _, kept := slices.BinarySearch(now, line); !kept {
			t.Errorf("a release has promised this, and it is gone or changed: %s", line)
		}
	}
	added := slices.DeleteFunc(now, func(line string) bool { return slices.Contains(pinned, line) })
	if os.Getenv("MOEVAL_PIN") != "" {
		evalstest.Must(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(slices.Values(append(pinned, added...))), "\n")+"\n"), 0o600))
	} else if len(added) > 0 {
		t.Errorf("if these are meant as promises, run this test with MOEVAL_PIN=1:\n%s", strings.Join(added, "\n"))
	}
}

// ofProblemsAlone matches the keys of AIME's probe that the release took the code passages into as well.
var ofProblemsAlone = regexp.MustCompile(`aime2025_benchmark\.(top[15]_|[a-z0-9]+_kld|rms_|strata_|worst_tokens|` +
	`checkpoint_layers\.\d+\.(tiers|[a-z]+_cos))`)

// releasedFigures returns what a merge must give, by key. The probe's headline is what the release called math.
func releasedFigures(t *testing.T, path string) map[string]string {
	figures := map[string]string{}
	for _, line := range evalstest.Timeless(t, evalstest.Read(t, path)) {
		key, value, _ := strings.Cut(line, " = ")
		if strings.Contains(key, ".math_mean_kld") || strings.Contains(key, ".math_top1_") {
			figures[strings.Replace(key, ".math_", ".", 1)] = value
		}
		if !ofProblemsAlone.MatchString(key) || !strings.Contains(path, "version-1") {
			figures[key] = value
		}
	}
	return figures
}

// The samples are released files. Never rewrite them. Each whole.json is the uncut run's result.
func TestStoredShardsMerge(t *testing.T) {
	for _, version := range []string{"version-1", "version-2"} {
		t.Run(version, func(t *testing.T) { mergesStoredShards(t, version) })
	}
}

func mergesStoredShards(t *testing.T, version string) {
	samples, _ := filepath.Abs(filepath.Join("testdata", version))
	isolate(t)
	for _, name := range []string{"suite", "generate", "layers", "prune", "experts"} {
		dir := filepath.Join(samples, name)
		got := evalstest.Timeless(t, []byte(moeval(t, 0, "merge", dir+"/0", dir+"/1", "--json", "--out", name).stdout))
		values := map[string]string{}
		for _, line := range got {
			key, value, _ := strings.Cut(line, " = ")
			values[key] = value
		}
		for key, want := range releasedFigures(t, dir+"/whole.json") {
			// Another processor may round the statistics otherwise.
			a, _ := strconv.ParseFloat(values[key], 64)
			if b, err := strconv.ParseFloat(want, 64); values[key] != want && (err != nil || values[key] == "" || math.Abs(a-b) > 1e-9*math.Abs(b)) {
				t.Errorf("%s: %s is %q, not %q", name, key, values[key], want)
			}
		}
	}
}

func TestAStoredUnfinishedRunResumes(t *testing.T) {
	t.Run("version-1", func(t *testing.T) { resumesStoredRun(t, "version-1", "the comparison resumes after layer") })
	t.Run("version-2", func(t *testing.T) { resumesStoredRun(t, "version-2", "the comparison resumes with 2 of") })
}

func resumesStoredRun(t *testing.T, version, told string) {
	sample, _ := filepath.Abs(filepath.Join("testdata", version, "unfinished"))
	isolate(t)
	evalstest.Must(t, os.CopyFS("run", os.DirFS(sample)))
	arguments := decode[results.Run](t, readText(t, "run", "run.json")).Arguments
	resumed := moeval(t, 0, arguments...)
	evalstest.Contains(t, resumed.stderr, "the calibration resumes with", told)
	got, want := decode[results.Document](t, resumed.stdout).KLD, decode[results.Document](t, moeval(t, 0, append(arguments, "--force")...).stdout).KLD
	if math.Abs(got.MeanKLD/want.MeanKLD-1) > 1e-4 { // the sample may be from another instruction set
		t.Errorf("got %v, want %v", got.MeanKLD, want.MeanKLD)
	}
}
