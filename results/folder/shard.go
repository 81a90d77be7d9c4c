package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/schema"
)

// WriteShard has save write a shard's findings at a path, and then finishes its folder.
func (c *Claimed) WriteShard(document *ShardDocument, run results.Run, save func(path string) error) error {
	add := func(dir string) error { return save(filepath.Join(dir, results.ShardFile)) }
	return c.writeResult(document, run, add, nothing)
}

// Shard is a finished shard's folder.
type Shard struct {
	Dir string
	Run results.Run
	ShardDocument
}

// ReadShards returns all the shards of one run in their order, or says which is missing, doubled or foreign.
func ReadShards(dirs []string) ([]Shard, error) {
	var shards []Shard
	for _, dir := range dirs {
		s, err := readShard(dir)
		if err != nil {
			return nil, err
		}
		if len(shards) > 0 {
			first := shards[0]
			if s.Count != first.Count {
				return nil, fmt.Errorf("%s is one of %d shards, and %s one of %d: they are not of one run",
					dir, s.Count, first.Dir, first.Count)
			}
			// A shard of the first release lists no weights, and cannot vouch for two that do.
			listing := slices.IndexFunc(shards, func(other Shard) bool { return other.Run.Fingerprints.Weights != nil })
			first = shards[max(listing, 0)]
			if what := difference(portable(first.Run), portable(s.Run)); what != "" {
				return nil, fmt.Errorf("%s is a shard of another run than %s: it differs in %s", dir, first.Dir, what)
			}
		}
		if at := slices.IndexFunc(shards, func(other Shard) bool { return other.Index == s.Index }); at >= 0 {
			return nil, fmt.Errorf("shard %d/%d is given twice: as %s and as %s", s.Index, s.Count, shards[at].Dir, dir)
		}
		shards = append(shards, s)
	}
	slices.SortFunc(shards, func(a, b Shard) int { return a.Index - b.Index })
	var missing []string
	for index, at := 0, 0; index < shards[0].Count; index++ {
		if at < len(shards) && shards[at].Index == index {
			at++
		} else {
			missing = append(missing, strconv.Itoa(index))
		}
	}
	count, verb := len(missing), "are"
	switch {
	case count == 0:
		return shards, nil
	case count == 1:
		verb = "is"
	case count > 20:
		missing = append(missing[:20], "…")
	}
	listed := strings.Join(missing, ", ")
	return nil, fmt.Errorf("of the %d shards, %d %s missing: %s", shards[0].Count, count, verb, listed)
}

func readShard(dir string) (s Shard, err error) {
	run, ours := readRun(dir)
	if _, err := os.Stat(dir); err != nil {
		return s, fmt.Errorf("%s: %w", dir, files.Cause(err))
	} else if !ours {
		return s, fmt.Errorf("%s is no folder of a run: merge takes those that --shard wrote", dir)
	} else if run.Settings["shard"] == nil {
		return s, fmt.Errorf("%s holds a whole run, not a shard", dir)
	}
	s = Shard{Dir: dir, Run: run}
	text, err := files.Read(filepath.Join(dir, results.ResultFile), files.DocumentLimit)
	if errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%s holds shard %v, unfinished: its own command resumes it", dir, run.Settings["shard"])
	} else if err != nil {
		return s, err
	}
	err = decodeNumbers(text, &s.ShardDocument)
	if version := max(s.FormatVersion, run.FormatVersion); version > ShardFormatVersion {
		return s, fmt.Errorf("%s has format version %d, and this moeval reads up to %d: update moeval",
			dir, version, ShardFormatVersion)
	}
	placed := s.Index >= 0 && s.Index < s.Count && fmt.Sprintf("%d/%d", s.Index, s.Count) == run.Settings["shard"]
	if err != nil || s.Kind != ShardKind || !placed {
		return s, fmt.Errorf("%s is damaged: it does not describe shard %v",
			filepath.Join(dir, results.ResultFile), run.Settings["shard"])
	}
	return s, nil
}

// portable leaves out of a run what differs between shards, and the paths of files, which may lie elsewhere on
// each machine and whose content other settings or the fingerprints cover.
func portable(run results.Run) results.Run {
	run.Settings, run.Fingerprints.Data = maps.Clone(run.Settings), slices.Clone(run.Fingerprints.Data)
	run.GPU = ""
	local := []string{
		"shard", "ref", "coder", "data", "calibration", "profile", "imatrix", "python", "rubric", "device",
	}
	for _, name := range local {
		delete(run.Settings, name)
	}
	for index := range run.Fingerprints.Data {
		run.Fingerprints.Data[index].Source = ""
	}
	return run
}

// The marks of a ShardDocument.
const (
	ShardKind          = "shard"
	ShardFormatVersion = 1
)

// ShardDocument is a shard's result.json. It has no figures, so that a part cannot be taken for the whole.
type ShardDocument struct {
	Kind          string  `json:"kind"`
	FormatVersion int     `json:"format_version"`
	Command       string  `json:"command"`
	Index         int     `json:"index"` // from 0
	Count         int     `json:"count"`
	Sequences     int     `json:"sequences"`
	WallSeconds   float64 `json:"wall_seconds"`
	// WeightsWritten is when the models' files last were, if they are named by their paths.
	WeightsWritten time.Time `json:"weights_written,omitzero"`
	// Findings identifies the file that belongs to it.
	Findings string `json:"findings_sha256"`
}

// ShardSchema describes a ShardDocument.
var ShardSchema = schema.Of[ShardDocument]("shard", "The result of one shard of a run", ShardFormatVersion)
