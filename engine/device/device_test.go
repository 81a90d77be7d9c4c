package device

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestCallersStayOutsideTheSeam(t *testing.T) {
	inside := []string{"Buffer", "Offset", "Stride"}
	for folder, banned := range map[string]struct{ imports, selectors []string }{
		"blocks":   {[]string{"/kernels", "/device/cpu", "unsafe"}, append(inside, "Download", "Upload")},
		"stream":   {[]string{"/kernels"}, inside},
		"generate": {[]string{"/kernels/tiles", "/device/cpu"}, inside}, // it samples from downloaded logits
	} {
		paths, _ := filepath.Glob(filepath.Join("..", folder, "*.go"))
		if len(paths) == 0 {
			t.Fatalf("%s has no files", folder)
		}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				switch node := node.(type) {
				case *ast.ImportSpec:
					imported := func(part string) bool { return strings.Contains(node.Path.Value, part) }
					if slices.ContainsFunc(banned.imports, imported) && !strings.HasSuffix(path, "_test.go") {
						t.Errorf("%s imports %s", path, node.Path.Value)
					}
				case *ast.SelectorExpr:
					if slices.Contains(banned.selectors, node.Sel.Name) {
						t.Errorf("%s looks into a tensor with %s", path, node.Sel.Name)
					}
				}
			}
		}
	}
}

// holdsCodeOrFloats looks through structs and lists, but not behind pointers, where the weights' sources are.
func holdsCodeOrFloats(kind reflect.Type) bool {
	switch kind.Kind() {
	case reflect.Func:
		return kind != reflect.TypeFor[func(done float64)]()
	case reflect.Slice:
		return kind.Elem().Kind() == reflect.Float32 || holdsCodeOrFloats(kind.Elem())
	case reflect.Struct:
		for field := range kind.Fields() {
			if holdsCodeOrFloats(field.Type) {
				return true
			}
		}
	}
	return false
}

func TestOperationsTakeOnlyTensorsAndDescriptions(t *testing.T) {
	for method := range reflect.TypeFor[Operations]().Methods() {
		for argument := range method.Type.Ins() {
			if holdsCodeOrFloats(argument) {
				t.Errorf("%s takes a %s", method.Name, argument)
			}
		}
	}
}
