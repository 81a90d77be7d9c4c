package container

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

var shardPattern = regexp.MustCompile(`^(.*[-_.])(\d{1,6})(-of-(\d{1,6})\.(?i:gguf|safetensors))$`)

// series is a family of files with names like model-00002-of-00005.gguf.
type series struct {
	prefix, suffix string // around the shard's number
	total          int
}

// shardName is the name of one file of a series.
type shardName struct {
	series
	number, digits int
}

func parseShardName(name string) (shardName, bool) {
	parts := shardPattern.FindStringSubmatch(name)
	if parts == nil {
		return shardName{}, false
	}
	number, _ := strconv.Atoi(parts[2]) // the pattern admits only small numbers
	total, _ := strconv.Atoi(parts[4])
	digits := len(parts[2])
	if parts[2][0] != '0' {
		digits = 1
	}
	return shardName{series{parts[1], parts[3], total}, number, digits}, true
}

// CutGGUFEnding parts a file's name before ".gguf", or before a shard's "-00001-of-00003.gguf".
func CutGGUFEnding(name string) (stem, ending string) {
	at := len(name)
	if shard, numbered := parseShardName(name); numbered {
		at = len(shard.prefix) - 1
	} else if strings.EqualFold(path.Ext(name), ".gguf") {
		at -= len(".gguf")
	}
	return name[:at], name[at:]
}

// sibling returns the name of another file of the series.
func (s shardName) sibling(number int) string {
	return fmt.Sprintf("%s%0*d%s", s.prefix, s.digits, number, s.suffix)
}

func missingShard(label, name string, number, total int) error {
	return fmt.Errorf("%s: shard %d of %d is missing; download it into the same folder",
		displayPath(label, name), number, total)
}
