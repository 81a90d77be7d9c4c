package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/moeval/moeval/evals/evalstest"
)

func allCommands() []*cobra.Command {
	root := newRoot(nil)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	commands := []*cobra.Command{root}
	for index := 0; index < len(commands); index++ {
		commands[index].InitDefaultHelpFlag()
		commands = append(commands, commands[index].Commands()...)
	}
	return commands
}

func TestTheHelpFitsItsWidth(t *testing.T) {
	for _, command := range allCommands() {
		piped := moeval(t, 0, append(strings.Fields(command.CommandPath())[1:], "--help")...).stdout
		for width, text := range map[int]string{80: piped, 100: helpOf(command, 100), 60: helpOf(command, 60)} {
			for line := range strings.SplitSeq(text, "\n") {
				// Only on a narrow terminal may a word, or a flag and its value, be too long by itself.
				unbreakable := width < 80 && len(phrases(strings.TrimSuffix(line, ` \`))) == 1
				if len([]rune(line)) > width && !unbreakable || strings.HasSuffix(line, " ") {
					t.Errorf("%s at %d columns: %q", command.Name(), width, line)
				}
			}
		}
	}
}

func TestTheHelpShowsEachFlagOnceWithAPlaceholderAndOneDefault(t *testing.T) {
	vague := strings.Fields("VALUE STRING STRINGS STRINGARRAY INT INTS UINT FLOAT")
	for _, command := range allCommands() {
		help := helpOf(command, 100)
		_, table, _ := strings.Cut(help, "\nUsage:")
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			name := command.Name() + " --" + flag.Name
			row := regexp.MustCompile(`(?m)^  (-., )?--` + flag.Name + `( |$)`)
			if rows := row.FindAllString(table, -1); len(rows) != 1 {
				t.Errorf("%s has %d rows", name, len(rows))
			}
			term, meaning := describeFlag(flag)
			_, placeholder, _ := strings.Cut(term, "--"+flag.Name+" ")
			isAValue := slices.Contains(flag.Annotations[offered], strings.ToLower(placeholder))
			if (placeholder == "") != (flag.Value.Type() == "bool") || slices.Contains(vague, placeholder) || isAValue {
				t.Errorf("%s has the placeholder %q", name, placeholder)
			}
			if strings.Count(meaning, "default") > 1 || strings.Contains(meaning, "(default ") ||
				strings.Contains(meaning, "`") {
				t.Errorf("%s says %q", name, meaning)
			}
		})
	}
}

func TestTheHelpGivesDefaultsAsTheyAreTyped(t *testing.T) {
	help := func(command string) string { return oneLine(moeval(t, 0, "help", command).stdout) }
	evalstest.Contains(t, help("demo"), "(default: quant:Q4_0)", "(default: auto)", "--precision MODE", "--limit N",
		"--out DIR folder for the results (default: runs/demo-TIMESTAMP)")
	evalstest.Contains(t, help("prune"), "(default: 75%,50%)", "(default: 0.09)")
}

func TestFlagsAndCommandsThatNoHeadingListsAreShown(t *testing.T) {
	root := newRoot(nil)
	root.AddCommand(&cobra.Command{Use: "shear", Short: "Shear sheep"})
	if _, last, _ := strings.Cut(helpOf(root, 80), "Work with saved runs:"); !strings.Contains(last, "Shear sheep") {
		t.Errorf("the root's help ends with %s", last)
	}
	for name, title := range map[string]string{"prune": "Pruning:", "kld": "Models:", "shear": "Flags:"} {
		command, _, err := root.Find([]string{name})
		evalstest.Must(t, err)
		command.Flags().Int("sheep", 3, "how many to count")
		_, rest, _ := strings.Cut(helpOf(command, 80), title)
		section, _, _ := strings.Cut(rest, "\n\n")
		evalstest.Contains(t, section, "--sheep N", "how many to count (default: 3)")
	}
}

func TestWrappedExamplesCanBePasted(t *testing.T) {
	for _, command := range newRoot(nil).Commands() {
		_, rest, _ := strings.Cut(helpOf(command, 50), "Examples:\n")
		shown, _, _ := strings.Cut(rest, "\n\n")
		got, want := examplesIn("```\n"+shown), examplesIn("```\n"+command.Example)
		if len(want) == 0 || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
