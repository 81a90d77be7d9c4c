package machine

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// A name with no number in it, a clock rate aside, is one that a hypervisor has made generic.
var (
	clockRate = regexp.MustCompile(`@.*`)
	number    = regexp.MustCompile(`\d`)
)

func describeProcessor(name, family, model string) string {
	name = strings.Join(strings.Fields(name), " ")
	if family == "" || model == "" || number.MatchString(clockRate.ReplaceAllString(name, "")) {
		return name
	}
	return fmt.Sprintf("%s (family %s, model %s)", cmp.Or(name, "unknown"), family, model)
}

// parseCPUInfo describes the first processor of Linux's /proc/cpuinfo.
func parseCPUInfo(text string) string {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		key = strings.TrimSpace(key)
		if fields[key] == "" {
			fields[key] = strings.TrimSpace(value)
		}
	}
	if part := fields["CPU part"]; part != "" { // Arm processors give only numbers
		return fmt.Sprintf("Arm (implementer %s, part %s)", fields["CPU implementer"], part)
	}
	return describeProcessor(cmp.Or(fields["model name"], fields["cpu"]), fields["cpu family"], fields["model"])
}
