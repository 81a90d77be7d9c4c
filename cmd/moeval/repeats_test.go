package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

// eachFlag visits every flag under a command, with the words that lead to it and two values that it can parse.
func eachFlag(command *cobra.Command, path []string, visit func(path []string, flag *pflag.Flag, a, b string)) {
	words := path
	for command.ValidateArgs(words[len(path):]) != nil {
		words = append(slices.Clone(words), "aime2025") // some commands take a task, and the others any name
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() == "bool" {
			visit(words, flag, "true", "false")
		} else {
			visit(words, flag, "3", "5")
		}
	})
	for _, inner := range command.Commands() {
		eachFlag(inner, append(slices.Clone(path), inner.Name()), visit)
	}
}

func TestNoFlagDropsAValue(t *testing.T) {
	isolate(t)
	lists, singles := 0, 0
	eachFlag(newRoot(nil), nil, func(path []string, flag *pflag.Flag, a, b string) {
		name := "--" + flag.Name
		with := func(more ...string) []string { return slices.Concat(path, more) }
		evalstest.Contains(t, moeval(t, statusUsage, with(name+"=")...).stderr, name)
		if flag.Value.Type() != "bool" {
			evalstest.Contains(t, moeval(t, statusUsage, with(name, a, name, "")...).stderr, name)
			evalstest.Contains(t, moeval(t, statusUsage, with(name, "--json")...).stderr, name)
		}
		list, isList := flag.Value.(pflag.SliceValue)
		if !isList {
			singles++
			evalstest.Contains(t, moeval(t, statusUsage, with(name+"="+a, name+"="+b)...).stderr,
				name+" takes one value")
			return
		}
		lists++
		evalstest.Must(t, flag.Value.Set(a))
		evalstest.Must(t, flag.Value.Set(b))
		if got := list.GetSlice(); len(got) != 2 || !strings.HasPrefix(got[0], a) || !strings.HasPrefix(got[1], b) {
			t.Errorf("%s %s holds %q", path, name, got)
		}
	})
	if lists < 50 || singles < 200 {
		t.Errorf("only %d lists and %d other flags were found", lists, singles)
	}
	nothingWritten(t)
}

func TestValuesThatAreKept(t *testing.T) {
	isolate(t)
	line := "layers --ref demo --ref=demo --coder quant:Q4_0 --limit 1 --ctx 8 " +
		"--layers 0 --layers 2-3 --out=--json --json --json=true"
	var studied []int
	for _, layer := range decode[results.Document](t, moeval(t, 0, strings.Fields(line)...).stdout).KLD.Layers {
		if layer.LayerDetail != nil {
			studied = append(studied, layer.Layer)
		}
	}
	if !slices.Equal(studied, []int{0, 2, 3}) {
		t.Errorf("studied the layers %v", studied)
	}
	for line, phrase := range map[string]string{
		"kv --ref demo --skip passkey,,longbench":                       "--skip cannot be empty",
		"kv --ref demo --profiles codec=q8_0+codec=q4_0":                "codec is set twice",
		"kv --ref demo --profiles keys=q8_0+codec=q4_0":                 "keys is set twice",
		"kld --ref demo --coder quant:Q4_0 --shard 0/2 --ref-cache=":    "--ref-cache cannot be empty",
		"kld --ref demo --coder quant:Q4_0 --tiers 15,30 --tiers 10,20": "two percentages",
	} {
		evalstest.Contains(t, moeval(t, statusUsage, strings.Fields(line)...).stderr, phrase)
	}
}
