// Command moeval says how far a quantised or pruned language model is from its reference, and where.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/secrets"
)

// Exit statuses.
const (
	statusDone        = 0
	statusError       = 1
	statusUsage       = 2
	statusGate        = 3
	statusInterrupted = 130
)

// version is set by the linker in a release; otherwise it comes from the module's build information.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// failure is an error from a command's work. Any other error is wrong usage.
type failure struct {
	error
	status int
}

func (f failure) Unwrap() error { return f.error }

// usageError is a flag's value that a command's work rejects.
type usageError struct{ error }

func usagef(format string, arguments ...any) error {
	return usageError{fmt.Errorf(format, arguments...)}
}

// asUsage leaves nil as it is.
func asUsage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// work adapts a command's body to cobra, and gives its errors their exit status.
func work(body func(command *cobra.Command, arguments []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		err := body(command, arguments)
		if err == nil || errors.As(err, new(usageError)) || errors.As(err, new(failure)) {
			return err
		}
		return failure{err, statusError}
	}
}

func run(ctx context.Context, arguments []string, stdout, stderr io.Writer) int {
	root := newRoot(arguments)
	if len(arguments) > 0 && strings.HasPrefix(arguments[0], cobra.ShellCompRequestCmd) {
		registerOffers(root)
	}
	root.SetArgs(append([]string{}, arguments...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(withHubNotices(ctx, stderr))
	known := secrets.FromEnvironment()
	known.Learn(arguments) // any that the command line holds by mistake
	err = known.HideError(err)
	var failed failure
	switch {
	case err == nil:
		return statusDone
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "moeval: interrupted")
		return statusInterrupted
	case errors.As(err, &failed):
		fmt.Fprintf(stderr, "moeval: %s\n", printable(err.Error()))
		return failed.status
	}
	fmt.Fprintf(stderr, "moeval: %s\nsee '%s --help'\n", printable(err.Error()), command.CommandPath())
	return statusUsage
}

func newRoot(arguments []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "moeval",
		Short: "Measure how far a quantised or pruned language model is from its reference, and where",
		Long: `moeval says how far a quantised or pruned model (the "coder") is from the model that it was made from
(the "ref"), and where the difference arises. It runs both on the same text, layer by layer, so neither has to fit
in memory.`,
		Example: `  moeval demo
  moeval kld --coder model-Q4_K_M.gguf --ref org/model --data wiki.test.raw
  moeval aime2025 --coder quant:Q4_0 --ref ibm-granite/granite-3.1-1b-a400m-instruct`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			return refuseLostValues(command, arguments)
		},
	}
	root.SetVersionTemplate("moeval {{.Version}}\n")
	root.SetHelpFunc(printHelp)
	defaults := task.Defaults()
	for _, e := range evaluations() {
		root.AddCommand(e.command(defaults, arguments))
	}
	root.AddCommand(newAdd(defaults, arguments), newInspect(defaults))
	return root
}

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "v0.1.0-dev"
}
