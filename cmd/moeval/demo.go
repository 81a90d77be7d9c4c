package main

import (
	"github.com/spf13/cobra"

	"github.com/moeval/moeval/datasets"
)

func newDemo(arguments []string) *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Try moeval offline, on a tiny built-in model and sample problems",
		Long: `Run aime2025 on the embedded Mixture-of-Experts model against itself rounded to Q4_0. The problems
are built-in samples, not AIME 2025. Nothing is downloaded.`,
		Example: `  moeval demo
  moeval demo --coder quant:Q8_0 --coder quant:Q4_0 --coder quant:Q2_0,experts`,
	}
	return withAIME(command, &runFlags{arguments: arguments, ref: "demo", coders: []string{"quant:Q4_0"}, data: []string{datasets.Sample}})
}
