package probe

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// DialectOf tells a dialect from a program's name, or returns "".
func DialectOf(program string) string {
	name := strings.ReplaceAll(strings.ToLower(filepath.Base(program)), "_", "-")
	if at := slices.IndexFunc(Dialects, func(dialect string) bool { return strings.Contains(name, dialect) }); at >= 0 {
		return Dialects[at]
	}
	return ""
}

// Command returns the words that start a server on a loopback port. The manifest's arguments keep their order,
// and come before those that moeval depends on.
func Command(dialect, program, model string, arguments []string, window int, port string) []string {
	form := map[string]struct {
		before []string
		window string
	}{
		Llaminar:    {[]string{"serve", "-m"}, "--context-length"},
		LlamaServer: {[]string{"--model"}, "--ctx-size"},
		VLLM:        {[]string{"serve"}, "--max-model-len"},
		SGLang:      {[]string{"serve", "--model-path"}, "--context-length"},
	}[dialect]
	return slices.Concat([]string{program}, form.before, []string{model}, arguments,
		[]string{form.window, strconv.Itoa(window), "--host", "127.0.0.1", "--port", port})
}
