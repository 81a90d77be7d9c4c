package compare

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/folder"
)

// keys is a JSON object whose values are not yet read.
type keys map[string]json.RawMessage

// keysOf is nil for what is no object.
func keysOf(value json.RawMessage) (object keys) {
	_ = json.Unmarshal(value, &object)
	return object
}

func (k keys) hasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return k[name] != nil })
}

// valueOf is nil if a key is absent, null or of another type.
func valueOf[T any](k keys, name string) (value *T) {
	if json.Unmarshal(k[name], &value) != nil {
		return nil
	}
	return value
}

func (k keys) kind() string { return *cmp.Or(valueOf[string](k, "kind"), new("")) }

//nolint:unparam // each kind of document has a version of its own, though all are 1 so far
func checkVersion(k keys, name string, newest int) error {
	if version := valueOf[int](k, name); version != nil && *version > newest {
		return fmt.Errorf("has %s %d, and this moeval reads up to %d: update moeval",
			strings.ReplaceAll(name, "_", " "), *version, newest)
	}
	return nil
}

func decode(value json.RawMessage, target any) error {
	err := json.Unmarshal(value, target)
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is && mismatch.Field != "" {
		return fmt.Errorf("is damaged: %s cannot be a JSON %s", mismatch.Field, mismatch.Value)
	} else if err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	return nil
}

// blockKeys are the keys of a result's blocks, by benchmark.
var blockKeys = map[string]string{
	results.KLD: "kld_benchmark", results.AIME2025: "aime2025_benchmark",
	results.LiveCodeBench: "livecodebench_rolling_window", results.LongBench: "longbench_benchmark",
}

var errUnknown = errors.New("is none of the documents that compare reads: " +
	"a run's or grade's result, a pruning sweep, KV-cache profiles, a campaign's manifest or a comparison")

// add recognises a document by its keys. Its errors are predicates, for the file's name to precede.
func (in *Inputs) add(value json.RawMessage, source string, record *results.Run, depth int) error {
	const deepest = 8 // each level parses all that is within it again
	if depth > deepest {
		return fmt.Errorf("lies within more than %d arrays, which is the limit", deepest)
	}
	k := keysOf(value)
	if err := checkVersion(k, "format_version", results.FormatVersion); err != nil {
		return err
	}
	for _, key := range blockKeys {
		if k[key] != nil {
			return in.addResult(value, source, record)
		}
	}
	switch kind := k.kind(); {
	case kind == experts.Kind || kind == experts.ProfileKind:
		return errors.New("is from `moeval experts`: it describes one model's routing, and has no coder to rank. " +
			"Read its report.html, or give it to a run as --profile")
	case kind == results.MixCommand && k.hasAny("mixes"):
		return errors.New("is from `moeval mix`, and holds no tokens to pair: name the folder of a run that measured " +
			"its mixes, as one with --no-measure does not")
	case kind == folder.ShardKind:
		return errors.New("is one shard of a run, and has no figures: join all its shards with `moeval merge`")
	case kind == campaign.Kind:
		return errors.New("is from `moeval campaign`, which tests servers and has no coder to rank. " +
			"Read its report.html, or compare its manifest.json to see what it covers")
	case k["task"] != nil && k["score"] != nil && k["samples"] != nil:
		return in.addGrades(value, source, record)
	}
	for _, listing := range in.listings.all() {
		if taken, err := listing.Add(Input{value, source, record}); taken {
			return err
		}
	}
	if k["cells"] != nil && k.hasAny("schema", "scope", "source_revision", "model") {
		return in.addManifest(value, source)
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil || len(items) == 0 {
		return errUnknown
	}
	for i, item := range items {
		if err := in.add(item, source, nil, depth+1); err != nil {
			return fmt.Errorf("has an item, number %d, that %w", i+1, err)
		}
	}
	return nil
}

func (in *Inputs) addResult(value json.RawMessage, source string, record *results.Run) error {
	var content results.Folder
	if err := decode(value, &content.Document); err != nil {
		return err
	}
	if record != nil {
		whole, err := results.Read(source)
		if errors.Is(err, fs.ErrNotExist) {
			in.warnf("%s is incomplete, so its KLD is not paired: %v", source, err)
		} else if err != nil {
			return located{err}
		}
		content.Tokens, content.Samples = whole.Tokens, whole.Samples
	}
	return in.addRuns(content, keysOf(value), source, record)
}

func (in *Inputs) addManifest(value json.RawMessage, source string) error {
	if err := checkVersion(keysOf(value), "schema", campaign.ManifestSchema); err != nil {
		return err
	}
	var plan campaign.Manifest
	if err := decode(value, &plan); err != nil {
		return err
	}
	if len(plan.Cells) > 0 && campaign.IsShortManifest(value) {
		var err error
		plan, err = campaign.ParseManifest(value)
		if err != nil {
			return fmt.Errorf("is damaged: %w", err)
		}
	}
	if len(plan.Cells) == 0 {
		return errors.New("is a manifest without cells")
	}
	unnamed := func(cell campaign.CellPlan) bool { return cell.Configuration.ID == "" }
	if at := slices.IndexFunc(plan.Cells, unnamed); at >= 0 {
		return fmt.Errorf("is damaged: cell %d has no configuration.id", at+1)
	}
	in.campaigns = append(in.campaigns, coverage(plan, source))
	return nil
}

// ShortName is a file's name, or its folder's if it is a run's result.
func ShortName(source string) string {
	if absolute, err := filepath.Abs(source); err == nil {
		source = absolute
	}
	if filepath.Base(source) == results.ResultFile {
		source = filepath.Dir(source)
	}
	return filepath.Base(source)
}
