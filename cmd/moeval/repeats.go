package main

import (
	"encoding/csv"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseLostValues holds every flag of every command to two rules. A flag that is no list takes one value, where
// pflag would keep the last. And no value is empty, since an unset variable in a script must not pass for a default.
// It reads the arguments again, as the flags hold only the outcome.
func refuseLostValues(command *cobra.Command, arguments []string) error {
	if command.DisableFlagParsing { // as in the shell's requests for completions
		return nil
	}
	flags := pflag.NewFlagSet(command.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(command.Flags())
	first := map[string]string{}
	return flags.ParseAll(arguments, func(flag *pflag.Flag, value string) error {
		if hasEmptyItem(flag, value) {
			return usagef("--%s cannot be empty, nor hold an empty item: give it a value, or leave it out", flag.Name)
		}
		// Unquoted, an unset variable leaves its flag to take the next flag as its value.
		name, _, _ := strings.Cut(value, "=")
		name, dashed := strings.CutPrefix(name, "--")
		if dashed && flags.Lookup(name) != nil && !slices.Contains(arguments, "--"+flag.Name+"="+value) {
			return usagef("--%s needs a value, and is followed by the flag --%s", flag.Name, name)
		}
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			return nil
		}
		if earlier, repeated := first[flag.Name]; repeated && earlier != value {
			return usagef("--%s takes one value, and is given both %q and %q", flag.Name, earlier, value)
		}
		first[flag.Name] = value
		return nil
	})
}

func hasEmptyItem(flag *pflag.Flag, value string) bool {
	if !strings.HasSuffix(flag.Value.Type(), "Slice") { // pflag cuts only those at commas
		return value == ""
	}
	items, _ := csv.NewReader(strings.NewReader(value)).Read()
	return len(items) == 0 || slices.ContainsFunc(items, func(item string) bool {
		return strings.TrimSpace(item) == ""
	})
}

// texts is a flag that keeps each value that it is given. Unlike pflag's own lists, it has a plain string's type and
// default, which the flags that use it were released with.
type texts []string

var _ pflag.SliceValue = (*texts)(nil)

func (t *texts) Set(value string) error { return t.Append(value) }

func (t *texts) Append(value string) error {
	*t = append(*t, value)
	return nil
}

func (t *texts) Replace(values []string) error {
	*t = slices.Clone(values)
	return nil
}

func (t *texts) GetSlice() []string { return *t }

func (t *texts) String() string { return strings.Join(*t, ",") }

func (*texts) Type() string { return "string" }
