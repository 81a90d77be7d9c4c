package longbench

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/hub"
)

// Sample stands for the built-in rows where a path is expected. They were written for moeval, as were their
// templates, and belong to no benchmark.
const Sample = "sample"

//go:embed samples
var samples embed.FS

var problemLayout = rows.Layout{
	Fits: func(row rows.Row) bool {
		return row.Has("context") && (row.Has("answers") || row.Has("answer") && row.Has("choice_A"))
	},
	Needs: `the columns "context" and "answers", or those of LongBench v2`,
	Long:  []string{"context"},
}

// Read returns the rows of files, folders, zip archives or the Sample, or with no paths, of the official
// data. tasks chooses among them, and limit, unless 0, keeps the first rows of each task in each file. source
// says where they came from. Long contexts stay on the disk. memory may be nil.
func Read(
	ctx context.Context, client *hub.Client, paths, tasks []string, limit int, memory *budget.Budget,
) (all []*Row, source string, err error) {
	r := reader{limit: limit, memory: memory, seen: map[identity]string{}}
	r.choice, err = choose(tasks)
	if err != nil {
		return nil, "", err
	}
	source = strings.Join(paths, ", ")
	if len(paths) == 0 {
		paths, source, err = downloadRows(ctx, client, r.choice)
		if err != nil {
			return nil, "", err
		}
	}
	for _, path := range paths {
		if err := r.readPath(ctx, path); err != nil {
			return nil, "", err
		}
	}
	for _, task := range r.required {
		if !slices.ContainsFunc(r.rows, func(row *Row) bool { return row.Task == task }) {
			return nil, "", r.lacks(source, "the task "+task.Name)
		}
	}
	if len(r.rows) == 0 {
		return nil, "", r.lacks(source, strings.Join(tasks, ", "))
	}
	distinguish(r.rows)
	return r.rows, source, nil
}

func (r *reader) lacks(source, what string) error {
	if omitted, _ := r.memory.Omitted(); omitted > 0 {
		return r.memory.Err()
	}
	return fmt.Errorf("%s has no rows of %s; check --task and --data", source, what)
}

// identity is a hash of a row's task, id, input and context.
type identity [sha256.Size]byte

type reader struct {
	choice
	limit  int
	memory *budget.Budget
	shelf  rows.Shelf
	rows   []*Row
	seen   map[identity]string // the earlier file that had each row
}

func (r *reader) readPath(ctx context.Context, name string) error {
	if name == Sample {
		return r.readSample()
	}
	if information, err := os.Stat(name); err == nil && information.IsDir() {
		return r.readFolder(ctx, name, os.DirFS(name), func(file string) error {
			return r.readPath(ctx, filepath.Join(name, filepath.FromSlash(file)))
		})
	}
	if strings.EqualFold(filepath.Ext(name), ".zip") {
		archive, err := zip.OpenReader(name)
		if err != nil {
			return fmt.Errorf("%s: %w; check the path, or download it again", name, err)
		}
		defer func() { _ = archive.Close() }()
		var unpacked uint64
		for _, entry := range archive.File { // which archive/zip holds to its declared size
			unpacked += min(entry.UncompressedSize64, math.MaxUint32)
		}
		if err := rows.CheckSize(unpacked); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		read := func(file string) error { return r.readInside(archive, file, name+"/"+file) }
		return r.readFolder(ctx, name, archive, read)
	}
	stream, err := rows.OpenStream(name, problemLayout, r.memory)
	if err != nil {
		return err
	}
	return r.readStream(stream)
}

// readSample gives the rows of v2 only on request, like the official data.
func (r *reader) readSample() error {
	before := len(r.rows)
	err := r.readInside(samples, "samples/rows.jsonl", Sample)
	if err == nil && r.names(V2) {
		err = r.readInside(samples, "samples/v2.jsonl", Sample)
	}
	for _, row := range r.rows[before:] {
		row.sample = true
	}
	return err
}

func (r *reader) readInside(files fs.FS, name, shown string) error {
	content, err := files.Open(name)
	if err != nil {
		return fmt.Errorf("%s: %w", shown, err)
	}
	defer func() { _ = content.Close() }()
	stream, err := rows.NewStream(shown, content, problemLayout, r.memory)
	if err != nil {
		return err
	}
	return r.readStream(stream)
}

// readFolder reads the data files of a folder, or if it has none, of its folder "data". The official data
// has v1 and LongBench-E side by side; the second is then left out unless it was asked for.
func (r *reader) readFolder(ctx context.Context, name string, files fs.FS, read func(file string) error) error {
	found, err := dataFiles(files, ".")
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(found) == 0 {
		found, _ = dataFiles(files, "data")
	}
	if len(found) == 0 {
		return fmt.Errorf("%s has no data files; name a folder with files such as hotpotqa.jsonl", name)
	}
	hasV1 := slices.ContainsFunc(found, func(file string) bool {
		task, _ := namedByFile(file)
		return task.Edition == V1
	})
	for _, file := range found {
		task, known := namedByFile(file)
		if known && (!r.allows(task) || task.Edition == E && hasV1 && len(r.tasks) == 0) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := read(file); err != nil {
			return err
		}
	}
	return nil
}

var dataExtensions = []string{".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv", ".zip"}

// dataFiles lists a folder's files of rows, those named after tasks first and in the benchmark's order.
func dataFiles(files fs.FS, folder string) (found []string, err error) {
	entries, err := fs.ReadDir(files, folder)
	for _, entry := range entries {
		name := strings.TrimSuffix(strings.ToLower(entry.Name()), ".gz")
		setting := strings.HasPrefix(name, "dataset2") || strings.HasPrefix(name, "dataset_info")
		isData := slices.Contains(dataExtensions, path.Ext(name))
		if isData && !entry.IsDir() && !strings.HasPrefix(name, ".") && !setting {
			found = append(found, path.Join(folder, entry.Name()))
		}
	}
	rank := func(file string) int {
		if task, known := namedByFile(file); known {
			return slices.Index(Tasks, task)
		}
		return len(Tasks)
	}
	slices.SortStableFunc(found, func(a, b string) int { return rank(a) - rank(b) })
	return found, err
}

// readStream also closes it.
func (r *reader) readStream(stream *rows.Stream) error {
	defer func() { _ = stream.Close() }()
	fallback, isNamed := namedByFile(stream.Name)
	if !isNamed && len(r.tasks) == 1 {
		fallback = r.tasks[0]
	}
	counts := map[Task]int{}      // of the file's rows so far
	seen := map[identity]string{} // a file may repeat its own rows
	for values, err := range stream.All() {
		if err != nil {
			return err
		}
		f := fieldsOf(values)
		task, err := f.task(fallback)
		if err != nil {
			return stream.At(values, err)
		}
		counts[task]++
		if !r.allows(task) || r.limit > 0 && counts[task] > r.limit {
			continue
		}
		if err := r.take(f, task, stream, seen); err != nil {
			return stream.At(values, err)
		}
		// Files of JSON Lines are often joined, so only its name can say that one holds a single task.
		single := len(counts) == 1 && (isNamed && task == fallback || task.Edition == V2 && !stream.IsJSONLines())
		if r.limit > 0 && counts[task] == r.limit && (single || r.allFull(counts)) {
			break
		}
	}
	maps.Copy(r.seen, seen)
	return nil
}

// allFull reports whether tasks were chosen, and each has reached the limit.
func (r *reader) allFull(counts map[Task]int) bool {
	return len(r.tasks) > 0 && !slices.ContainsFunc(r.tasks, func(task Task) bool { return counts[task] < r.limit })
}

// take keeps a row if there is memory for it, and then adds it to seen.
func (r *reader) take(f *fields, task Task, stream *rows.Stream, seen map[identity]string) error {
	row := f.problem(task)
	if f.Err != nil {
		return f.Err
	}
	if !r.memory.Keep(row.heldBytes()) {
		r.memory.Omit(1, row.context.Size())
		return nil
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q %q\n", task.Name, row.ID, row.input)
	if err := rows.Copy(digest, row.context.Pieces()); err != nil {
		return err
	}
	own := identity(digest.Sum(nil))
	if earlier, repeated := r.seen[own]; repeated {
		return fmt.Errorf("the row was already read from %s; give it once", earlier)
	}
	seen[own] = stream.Name
	var err error
	row.context, err = r.shelf.Keep(row.context, stream.Place(f.Row))
	row.file = stream.Name
	r.rows = append(r.rows, &row)
	return err
}
