package results

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/files"
)

// mostTableBytes limits the files that have a row for each token or response.
const mostTableBytes = 16 << 30

// laterColumns are those of tokens.parquet that earlier files lack.
var laterColumns = []string{"benchmark", "top1_prob_ref"}

// Read reads the folder of one coder's finished run. It refuses files of a newer format version.
func Read(dir string) (Folder, error) {
	var folder Folder
	if err := readJSON(filepath.Join(dir, RunFile), &folder.Run); err != nil {
		return Folder{}, err
	}
	if shard := folder.Run.Settings["shard"]; shard != nil {
		return Folder{}, fmt.Errorf("%s holds only shard %v of a run: join all its shards with moeval merge",
			dir, shard)
	}
	if coders := folder.Run.Coders; len(coders) > 0 {
		return Folder{}, fmt.Errorf("%s holds %d coders: name one of their folders, such as %s",
			dir, len(coders), filepath.Join(dir, coders[0].Folder))
	}
	err := readJSON(filepath.Join(dir, ResultFile), &folder.Document)
	if errors.Is(err, fs.ErrNotExist) {
		return Folder{}, fmt.Errorf("%s has no %s: the run has not finished", dir, ResultFile)
	}
	if err != nil {
		return Folder{}, err
	}
	if folder.Document.Caveats == nil {
		folder.Document.Caveats = caveat.Stored(folder.Run.Warnings, folder.Run.Settings, folder.Document.Model)
	}
	scored, requests := 0, 0
	for _, block := range folder.Document.Blocks() {
		scored += block.ScoredTokens
		if block.Generation != nil {
			requests += 2 * block.Generation.Requests
		}
		if block.Replies != nil {
			requests += block.Replies.Prompts
		}
	}
	path := filepath.Join(dir, TokensFile)
	folder.Tokens, err = readTokens(path, scored)
	if err != nil {
		return Folder{}, fmt.Errorf("%s: %w", path, err)
	}
	if requests == 0 {
		return folder, nil
	}
	path = filepath.Join(dir, SamplesFile)
	folder.Samples, err = readSamples(path)
	if err != nil {
		return Folder{}, err
	}
	if requests != len(folder.Samples) {
		return Folder{}, fmt.Errorf("%s has %d rows, but %s counts %d requests: they are from different runs",
			path, len(folder.Samples), ResultFile, requests)
	}
	return folder, nil
}

func readSamples(path string) (samples []Sample, err error) {
	text, err := files.Read(path, mostTableBytes)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var sample Sample
		if err := parseJSON(fmt.Sprintf("%s, line %d,", path, number), line, &sample); err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

func checkVersion(version int) error {
	switch {
	case version < 1:
		return errors.New("has no format version, so moeval did not write it")
	case version > FormatVersion:
		return fmt.Errorf("has format version %d, and this moeval reads up to %d: update moeval",
			version, FormatVersion)
	}
	return nil
}

func readJSON(path string, target any) error {
	text, err := files.Read(path, files.DocumentLimit)
	if err != nil {
		return err
	}
	return parseJSON(path, text, target)
}

func parseJSON(path string, text []byte, target any) error {
	text, err := files.DecodeText(text)
	if err != nil {
		return fmt.Errorf("%s is damaged: it %w", path, err)
	}
	// The version comes first, since a newer file's other keys may not fit our types.
	var header struct {
		Version int `json:"format_version"`
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	if err := checkVersion(header.Version); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(target); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func readTokens(path string, scored int) (tokens []Token, err error) {
	text, err := files.Read(path, mostTableBytes)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	defer func() { // the Parquet library panics on some damage, and on columns of other types
		if cause := recover(); cause != nil {
			tokens, err = nil, fmt.Errorf("damaged: %v", cause)
		}
	}()
	file, err := parquet.OpenFile(bytes.NewReader(text), int64(len(text)), parquet.SkipPageIndex(true),
		parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("damaged: %w", err)
	}
	label, _ := file.Lookup(VersionKey)
	version, _ := strconv.Atoi(label) // 0 if it is absent
	if err := checkVersion(version); err != nil {
		return nil, err
	}
	for _, column := range parquet.SchemaOf(Token{}).Columns() {
		if _, found := file.Schema().Lookup(column...); !found && !slices.Contains(laterColumns, column[0]) {
			return nil, fmt.Errorf("lacks the column %s", column[0])
		}
	}
	if file.NumRows() != int64(scored) {
		return nil, fmt.Errorf("has %d rows, but %s counts %d scored tokens: they are from different runs",
			file.NumRows(), ResultFile, scored)
	}
	for _, group := range file.RowGroups() {
		for _, column := range group.ColumnChunks() {
			if column.NumValues() < group.NumRows() { // the library would give other values in their place
				return nil, errors.New("damaged: a column has too few values")
			}
		}
	}
	reader := parquet.NewGenericReader[Token](file)
	batch := make([]Token, 4096)
	tokens = slices.Grow(tokens, min(scored, len(text))) // a damaged count cannot take much
	for {
		count, err := reader.Read(batch)
		tokens = append(tokens, batch[:count]...)
		switch ended := errors.Is(err, io.EOF); {
		case err != nil && !ended:
			return nil, fmt.Errorf("damaged: %w", err)
		case ended && len(tokens) == scored:
			return tokens, reader.Close()
		case ended || count == 0 || len(tokens) > scored:
			return nil, fmt.Errorf("damaged: its pages do not hold the %d rows that it counts", scored)
		}
	}
}
