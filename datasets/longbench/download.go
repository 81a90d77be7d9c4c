package longbench

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/hub"
)

// hubFile is official data at a pinned commit.
type hubFile struct{ repository, commit, file string }

var (
	v1Rows = hubFile{"LongBench", "5e628be450b7e67fb7ae6e201bd6d8f7056f7672", "data.zip"}
	v2Rows = hubFile{"LongBench-v2", "2b48e494f2c7a2f0af81aae178e05c7e1dde0fe9", "data.json"}

	jiebaPackage = hub.Pin{
		Address: "https://files.pythonhosted.org/packages/c6/cb/" +
			"18eeb235f833b726522d7ebed54f2278ce28ba9438e3135ab0278d9792a2/jieba-0.42.1.tar.gz",
		SHA256: "055ca12f62674fafed09427f176506079bc135638a14e23e25be909131928db2", Size: 19214172,
	}
)

// downloadRows fetches the files that hold the chosen tasks: with no choice, v1's.
func downloadRows(ctx context.Context, client *hub.Client, c choice) (paths []string, source string, err error) {
	var wanted []hubFile
	if len(c.tasks) == 0 || c.names(V1) || c.names(E) {
		wanted = append(wanted, v1Rows)
	}
	if c.names(V2) {
		wanted = append(wanted, v2Rows)
	}
	var sources []string
	for _, file := range wanted {
		names := []string{"THUDM/" + file.repository, "zai-org/" + file.repository} // the owner has been renamed
		path, source, err := client.DataFile(ctx, file.commit, file.file, names...)
		if ctx.Err() != nil {
			return nil, "", ctx.Err()
		} else if err != nil {
			return nil, "", fmt.Errorf("cannot download LongBench: "+
				"%w\nGive your own copy with --data FILE, or use the built-in rows with --data sample", err)
		}
		paths = append(paths, path)
		sources = append(sources, source)
	}
	return paths, strings.Join(sources, ", "), nil
}

// Jieba returns a reader of the files in jieba's package, by their paths under its folder `jieba`. folder is
// that folder or the one above it; if it is "", the source package of 0.42.1 is downloaded.
func Jieba(ctx context.Context, client *hub.Client, folder string) (func(path string) ([]byte, error), error) {
	if folder != "" {
		if _, err := os.Stat(filepath.Join(folder, "jieba", "dict.txt")); err == nil {
			folder = filepath.Join(folder, "jieba")
		}
		return func(path string) ([]byte, error) {
			return files.ReadText(filepath.Join(folder, filepath.FromSlash(path)))
		}, nil
	}
	archive, err := client.Pinned(ctx, jiebaPackage)
	if err != nil {
		return nil, fmt.Errorf("cannot download jieba's dictionary, which Chinese scores need: "+
			"%w\nGive the folder `jieba` of its 0.42.1 source package on PyPI with --jieba DIR", err)
	}
	unpacked, err := unpackJieba(archive)
	if err != nil {
		return nil, fmt.Errorf("jieba's source package: %w", err)
	}
	return func(path string) ([]byte, error) {
		if content, found := unpacked[path]; found {
			return content, nil
		}
		return nil, fs.ErrNotExist
	}, nil
}

// unpackJieba keeps the dictionary and the tables of the hidden Markov model, in memory.
func unpackJieba(archive []byte) (map[string][]byte, error) {
	inflated, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	unpacked := map[string][]byte{}
	for entries := tar.NewReader(inflated); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return unpacked, nil
		} else if err != nil {
			return nil, err
		}
		path, inside := strings.CutPrefix(header.Name, "jieba-0.42.1/jieba/")
		if inside && (path == "dict.txt" || strings.HasPrefix(path, "finalseg/")) {
			unpacked[path], err = io.ReadAll(files.NewTextReader(entries))
			if err != nil {
				return nil, err
			}
		}
	}
}
