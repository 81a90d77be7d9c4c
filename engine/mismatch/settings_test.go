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

// shapes are the fields that the family, the tensors or Network.Layout decide, or that are compared as a part of
// another.
var shapes = strings.Fields(`
	Network.Hidden Network.StateWidth Network.ComparedWidth
	Causal.Heads Causal.KeyValueHeads Causal.KeySize Causal.ValueSize
	DeltaNet.KeySize DeltaNet.ValueSize DeltaNet.KeyHeadOf Indexer.Heads Mixture.Tiers Mixture.Origins
	NGramTable.Sizes NGramTable.Offsets Norm.Size Streams.Count BlockSums.Finished BlockSums.Closes
	Network.CarriesEmbedding Network.CarriesChoice Network.ShortContext LayerEmbedding.FirstColumn Attention.SharedAt
	Mixture.WeighsInputs Indexer.ByHead Indexer.Carried Convolution.Bare Pooler.Tokens Pooler.Overlaps Mixing.Count
	Mamba2.Heads Mamba2.Groups Mamba2.KeySize Mamba2.ValueSize`)

// ofARun are the types that are no part of a network.
var ofARun = []string{"Batch", "Cache", "State", "Counterpart"}

// whole are the types that are compared as one setting.
var whole = []string{"Rope", "Activation", "Temperature", "Scoring"}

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
			if declared == nil || !declared.Name.IsExported() ||
				slices.Contains(slices.Concat(ofARun, whole), declared.Name.Name) {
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
		if types.Universe.Lookup(kind) == nil && !slices.Contains(whole, strings.TrimPrefix(kind, "device.")) {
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
