package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/moeval/moeval/internal/secrets"
)

// secretsOf knows the secrets of the environment, and any that a command line holds by mistake.
func secretsOf(arguments []string) *secrets.Set {
	known := secrets.FromEnvironment()
	known.Learn(arguments)
	return known
}

// refuseKeysInURLs refuses a server's URL that has a key in its path or after its #, since results name their
// models by their URLs. A login or a query is refused where the URL is read.
func refuseKeysInURLs(command *cobra.Command) error {
	known := secrets.FromEnvironment()
	for _, name := range []string{"ref", "coder", "url", "control-url", "cross-host-url"} {
		for _, value := range valuesOf(command.Flags().Lookup(name)) {
			_, address, isURL := strings.Cut(value, "://")
			afterHost := strings.IndexAny(address, "/#")
			if !isURL || afterHost < 0 {
				continue
			}
			location, model, _ := strings.Cut(address[afterHost:], "#")
			path, _, _ := strings.Cut(location, "?")
			if known.Hide(path) != path || known.Hide(model) != model {
				return usagef("--%s: a server's URL must not hold a key, since results name it: "+
					"put the key in MOEVAL_API_KEY alone", name)
			}
		}
	}
	return nil
}

// valuesOf gives what the command line set a flag to. The flag may be nil.
func valuesOf(flag *pflag.Flag) []string {
	if flag == nil || !flag.Changed {
		return nil
	}
	if list, repeatable := flag.Value.(pflag.SliceValue); repeatable {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}
