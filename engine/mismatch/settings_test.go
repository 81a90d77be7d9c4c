package mismatch

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// shapes are the fields that the tensors or Network.Layout decide, or that are compared as a part of another.
var shapes = strings.Fields(`
	Network.Hidden Network.StateWidth Network.ComparedWidth
	Causal.Heads Causal.KeyValueHeads Causal.KeySize Causal.ValueSize
	DeltaNet.KeySize DeltaNet.ValueSize DeltaNet.KeyHeadOf Indexer.Heads Mixture.Tiers Mixture.Origins
	NGramTable.Sizes NGramTable.Offsets Norm.Size Streams.Count BlockSums.Finished BlockSums.Closes`)

// ofARun are the types that are no part of a network. A Rope or an Activation is compared whole.
var ofARun = []string{"Batch", "Cache", "State", "Counterpart", "Rope", "Activation"}

// A new block's setting would else differ unnoticed.
func TestEverySettingOfABlockHasAName(t *testing.T) {
	paths, _ := filepath.Glob("../blocks/*.go")
	seen := 0
	for _, path := range append(paths, "../device/settings.go") {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			declared, _ := node.(*ast.TypeSpec)
			if declared == nil || !declared.Name.IsExported() || slices.Contains(ofARun, declared.Name.Name) {
				continue
			}
			for _, field := range plainFields(declared) {
				if names[field] != "" {
					seen++
				} else if !slices.Contains(shapes, field) {
					t.Errorf("%s is neither among the names nor a shape", field)
				}
			}
		}
	}
	if seen != len(names) {
		t.Errorf("the blocks have %d of the %d named settings", seen, len(names))
	}
}

// plainFields lists a struct's exported fields, apart from its weights and the blocks that it holds.
func plainFields(declared *ast.TypeSpec) (fields []string) {
	block, isStruct := declared.Type.(*ast.StructType)
	if !isStruct {
		return nil
	}
	for _, field := range block.Fields.List {
		kind := strings.TrimLeft(types.ExprString(field.Type), "[]*")
		if types.Universe.Lookup(kind) == nil && kind != "device.Rope" && kind != "device.Activation" {
			continue
		}
		for _, name := range field.Names {
			if name.IsExported() {
				fields = append(fields, declared.Name.Name+"."+name.Name)
			}
		}
	}
	return fields
}
