package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file lays out the help.
//
// A flag's usage names its value in backquotes. "`FILE`: the text" shows FILE and then the text, and "the `folder`
// for results" shows FOLDER and the whole sentence. A default is added unless the usage has its own "(default: …)".

// Lines beyond mostHelpWidth are hard to read.
const leastHelpWidth, mostHelpWidth = 40, 100

func printHelp(command *cobra.Command, _ []string) {
	width, _ := sizeOf(command.OutOrStdout())
	fmt.Fprint(command.OutOrStdout(), helpOf(command, min(max(width, leastHelpWidth), mostHelpWidth)))
}

func helpOf(command *cobra.Command, width int) string {
	sections := [][]string{
		reflow(cmp.Or(command.Long, command.Short), width),
		slices.Concat([]string{"Usage:"}, usageOf(command, width)),
	}
	if command.Example != "" {
		section := []string{"Examples:"}
		for example := range strings.Lines(strings.ReplaceAll(command.Example, "\\\n", "")) {
			section = append(section, breakCommand(example, width)...)
		}
		sections = append(sections, section)
	}
	sections = append(sections, layOutGroups(groupCommands(command), width, describeCommand)...)
	sections = append(sections, layOutGroups(groupFlags(command), width, describeFlag)...)
	if command.HasSubCommands() {
		more := fmt.Sprintf("'%s COMMAND --help' explains a command and lists its flags.", command.CommandPath())
		sections = append(sections, hang("", more, width))
	}
	var texts []string
	for _, section := range sections {
		texts = append(texts, strings.Join(section, "\n")+"\n")
	}
	return strings.Join(texts, "\n")
}

func usageOf(command *cobra.Command, width int) []string {
	line := command.UseLine()
	if command.HasSubCommands() {
		line = command.CommandPath() + " COMMAND [flags]"
	}
	return flow("  ", "      ", phrases(line), width)
}

// listItem is an indented line of a description: a term, and after two spaces or more, what it means.
var listItem = regexp.MustCompile(`^(\s+(?:\S+(?: \S+)*\s{2,})?)(.*)`)

// reflow fills each paragraph to a width. An indented line stays apart.
func reflow(text string, width int) (lines []string) {
	var paragraph []string
	flush := func() {
		if paragraph != nil {
			lines = append(lines, flow("", "", paragraph, width)...)
		}
		paragraph = nil
	}
	for line := range strings.SplitSeq(strings.TrimSpace(strings.ReplaceAll(text, "\t", "  ")), "\n") {
		if strings.TrimSpace(line) == "" {
			flush()
			lines = append(lines, "")
		} else if item := listItem.FindStringSubmatch(line); item != nil {
			flush()
			lines = append(lines, hang(item[1], item[2], width)...)
		} else {
			paragraph = append(paragraph, strings.Fields(line)...)
		}
	}
	flush()
	return lines
}

// commandWord keeps what is quoted together.
var commandWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)

// phrases cuts a command line into words, but keeps each flag with its value.
func phrases(line string) (all []string) {
	afterFlag := false
	for _, word := range commandWord.FindAllString(line, -1) {
		isFlag := strings.HasPrefix(strings.TrimLeft(word, "(["), "--")
		if afterFlag && !isFlag {
			all[len(all)-1] += " " + word
		} else {
			all = append(all, word)
		}
		afterFlag = isFlag
	}
	return all
}

// breakCommand continues a long command line as a shell does, so that it can be pasted.
func breakCommand(line string, width int) []string {
	const continued = ` \`
	lines := flow("  ", "      ", phrases(line), width)
	if len(lines) > 1 {
		lines = flow("  ", "      ", phrases(line), width-len(continued))
	}
	for index := range lines[:len(lines)-1] {
		lines[index] += continued
	}
	return lines
}

// layOutGroups sets the terms of all groups in one column, and what they mean in another.
func layOutGroups[T any](groups []group[T], width int, describe func(T) (term, meaning string)) (sections [][]string) {
	const indent, gap = "  ", "  "
	column := 0
	for _, own := range groups {
		for _, item := range own.items {
			term, _ := describe(item)
			if needed := len(indent + term + gap); needed <= width/3 {
				column = max(column, needed)
			}
		}
	}
	column = cmp.Or(column, 3*len(indent))
	for _, own := range groups {
		section := hang("", own.title+":", width)
		for _, item := range own.items {
			term, meaning := describe(item)
			head := indent + term
			if len(head+gap) > column {
				section, head = append(section, head), ""
			}
			section = append(section, flow(padTo(head, column), padTo("", column), helpWords(meaning), width)...)
		}
		sections = append(sections, section)
	}
	return sections
}

// helpWord keeps a percentage with its sign, and "(default:" with the start of its value.
var helpWord = regexp.MustCompile(`(?:\(default: )?\S+(?: %\S*)?`)

func helpWords(text string) []string { return helpWord.FindAllString(text, -1) }

func describeCommand(command *cobra.Command) (term, meaning string) {
	return command.Name(), command.Short
}

func describeFlag(flag *pflag.Flag) (term, meaning string) {
	placeholder, meaning := placeholderOf(flag)
	term = strings.TrimSpace("--" + flag.Name + " " + placeholder)
	if flag.Shorthand != "" {
		term = "-" + flag.Shorthand + ", " + term
	}
	if value := defaultOf(flag); value != "" && !strings.Contains(meaning, "(default") {
		meaning += " (default: " + value + ")"
	}
	return term, meaning
}

var (
	leadingPlaceholder = regexp.MustCompile("^`([^`]+)`: ")
	quotedWord         = regexp.MustCompile("`([^`]+)`")
)

// placeholderOf returns what stands for a flag's value, and its usage without backquotes.
func placeholderOf(flag *pflag.Flag) (placeholder, usage string) {
	usage = strings.ReplaceAll(flag.Usage, "`", "")
	leading, quoted := leadingPlaceholder.FindStringSubmatch(flag.Usage), quotedWord.FindStringSubmatch(flag.Usage)
	switch kind := flag.Value.Type(); {
	case kind == "bool":
		return "", usage
	case leading != nil:
		return strings.ToUpper(leading[1]), strings.TrimPrefix(usage, leading[1]+": ")
	case kind == "int" || kind == "uint64":
		return "N", usage
	case quoted != nil:
		return strings.ToUpper(quoted[1]), usage
	}
	return "VALUE", usage
}

// defaultOf returns a flag's default as it would be typed, or "" if that is a zero.
func defaultOf(flag *pflag.Flag) string {
	value := flag.DefValue
	if _, isList := flag.Value.(pflag.SliceValue); isList {
		value = strings.Trim(value, "[]")
	}
	if value == "0" || value == "false" {
		return ""
	}
	return value
}
