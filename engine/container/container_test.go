package container

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/kernels/formats"
)

// files is a folder's content, by name.
type fileSet map[string][]byte

// open opens a GGUF file, or the safetensors if name is empty, under the label "models".
func (f fileSet) open(name string) (*Set, error) {
	return openIn(f.folder(), name)
}

func (f fileSet) folder() fstest.MapFS {
	folder := fstest.MapFS{}
	for name, data := range f {
		folder[name] = &fstest.MapFile{Data: data}
	}
	return folder
}

func openIn(folder fs.FS, name string) (*Set, error) {
	if name == "" {
		return OpenSafetensors(folder, "models")
	}
	return OpenGGUF(folder, "models", name)
}

// must returns a value that a test cannot go on without.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readFiles(folder string) fileSet {
	result := fileSet{}
	for _, entry := range must(os.ReadDir(folder)) {
		result[entry.Name()] = must(os.ReadFile(filepath.Join(folder, entry.Name())))
	}
	return result
}

func openPath(t *testing.T, path string) *Set {
	t.Helper()
	folder, name := path, ""
	if strings.HasSuffix(path, ".gguf") {
		folder, name = filepath.Split(path)
	}
	set, err := openIn(os.DirFS(folder), name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = set.Close() })
	return set
}

func stored(tensor *Tensor) []byte {
	data := make([]byte, tensor.Bytes)
	must(tensor.File.ReadAt(data, tensor.Offset))
	return data
}

// smallModel has six F32 tensors, t0 to t5, of 2 x 32 distinct values.
func smallModel(t testing.TB) *modeltest.Model {
	model := modeltest.New(t)
	model.Metadata["general.architecture"] = "llama"
	for i := range 6 {
		values := make([]float32, 64)
		for j := range values {
			values[j] = float32(64*i + j)
		}
		model.Add(fmt.Sprint("t", i), []int{2, 32}, values)
	}
	return model
}

func wantModel(t *testing.T, set *Set, model *modeltest.Model) {
	t.Helper()
	if len(set.Tensors) != len(model.Tensors) {
		t.Fatalf("%d tensors, want %d", len(set.Tensors), len(model.Tensors))
	}
	for _, want := range model.Tensors {
		got := set.Tensors[want.Name]
		if got == nil || got.Type != want.Type || !slices.Equal(got.Shape, want.Shape) ||
			!bytes.Equal(stored(got), want.Data) {
			t.Fatalf("tensor %q is %+v, want %s %v with the same bytes", want.Name, got, want.Type, want.Shape)
		}
	}
}

// wantError checks for a message of one line that starts with the folder, says what to do, and has every part.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	message := err.Error()
	if !strings.HasPrefix(message, "models") || strings.Contains(message, "\n") || !strings.Contains(message, "; ") {
		t.Errorf("badly formed message: %s", message)
	}
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("%q is not in: %s", part, message)
		}
	}
	t.Log(message)
}

// The two containers were written by transformers and by llama.cpp's converter.
func TestContainersAgreeOnTheOracle(t *testing.T) {
	folder := openPath(t, modeltest.Oracle(t, "qwen3_moe", "ref"))
	gguf := openPath(t, modeltest.Oracle(t, "qwen3_moe", "ref.gguf"))
	embedding, twin := folder.Tensors["model.embed_tokens.weight"], gguf.Tensors["token_embd.weight"]
	for _, tensor := range []*Tensor{embedding, twin} {
		if !slices.Equal(tensor.Shape, []int{512, 64}) || tensor.Format != formats.BF16 || tensor.Bytes != 512*64*2 {
			t.Errorf("embedding is %+v", tensor)
		}
	}
	if !bytes.Equal(stored(embedding), stored(twin)) {
		t.Error("the embeddings differ")
	}
	experts := gguf.Tensors["blk.3.ffn_down_exps.weight"]
	last := stored(folder.Tensors["model.layers.3.mlp.experts.7.down_proj.weight"])
	if !slices.Equal(experts.Shape, []int{8, 64, 32}) || !bytes.Equal(stored(experts)[7*len(last):], last) {
		t.Errorf("the stacked experts, of shape %v, do not end with the last one", experts.Shape)
	}
	if tokens, _ := gguf.Metadata["tokenizer.ggml.tokens"].([]string); len(tokens) != 512 ||
		tokens[1] != "<|im_start|>" {
		t.Errorf("%d tokens", len(tokens))
	}
	if gguf.Metadata["qwen3moe.expert_count"] != int64(8) || folder.Metadata != nil {
		t.Error("wrong metadata")
	}
}

func TestFilesThatAreSomethingElse(t *testing.T) {
	for want, content := range map[string]string{
		"is empty":        "",
		"Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
		"Xet pointer":     "# xet version 0\nfilesize = 12345\nhash = '4d7a'\n",
		"HTML":            "\xef\xbb\xbf\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
		"Entry not found": "Entry not found",
		"zeros":           strings.Repeat("\x00", 4096),
		"zip archive":     "PK\x03\x04\x00\x00\x08\x08\x00\x00",
		"GGML format":     "tjgg\x03\x00\x00\x00\x00\x7d",
		`"gguf\x03`:       "gguf\x03\x00\x00\x00\x00\x00",
	} {
		for name, opened := range map[string]string{"a.gguf": "a.gguf", singleName: "", indexName: ""} {
			_, err := fileSet{name: []byte(content)}.open(opened)
			wantError(t, err, "models/"+name+": ", want)
		}
	}
	model := smallModel(t)
	_, err := fileSet{"a.gguf": readFiles(model.WriteFolder(1))[singleName]}.open("a.gguf")
	wantError(t, err, "is a safetensors file")
	_, err = fileSet{singleName: ggufBytes(model)}.open("")
	wantError(t, err, "is a GGUF file")
	_, err = fileSet{"a.gguf/b": nil}.open("a.gguf")
	wantError(t, err, "is a folder")
	if _, err = (fileSet{}).open("a.gguf"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	model := smallModel(t)
	for name, opened := range map[string]string{"a.gguf": "a.gguf", singleName: ""} {
		whole := readFiles(model.WriteFolder(1))[singleName]
		if opened != "" {
			whole = ggufBytes(model)
		}
		for size := 1; size < len(whole); size++ {
			if _, err := (fileSet{name: whole[:size]}).open(opened); err == nil ||
				!strings.Contains(err.Error(), name+": is cut off") {
				t.Fatalf("%d of %d bytes: %v", size, len(whole), err)
			}
		}
		_, err := fileSet{name: whole[:len(whole)-300]}.open(opened)
		wantError(t, err, `"t4"`, fmt.Sprintf("%d of %d bytes", len(whole)-300, len(whole)))
	}
}

func TestReadAtNamesTheFile(t *testing.T) {
	path := smallModel(t).WriteGGUF()
	set := openPath(t, path)
	last := set.Tensors["t5"]
	must(0, os.Truncate(path, last.Offset+1))
	for _, offset := range []int64{last.Offset, -1, last.File.Size - 1} {
		_, err := last.File.ReadAt(make([]byte, 2), offset)
		if err == nil || errors.Is(err, io.EOF) || !strings.HasPrefix(err.Error(), "models/model.gguf: ") {
			t.Errorf("at %d: %v", offset, err)
		}
	}
	_, err := set.Fingerprint()
	wantError(t, err, "was written to")
}

// remoteFolder serves a folder as a server might, counting the work. Its files are padded to size with
// bytes that repeat every 251, so that none need be stored.
type remoteFolder struct {
	fstest.MapFS
	size               int64
	open, reads, bytes atomic.Int64
}

type remoteFile struct {
	fs.File
	fs.FileInfo
	folder *remoteFolder
	start  []byte
}

func (r *remoteFolder) Open(name string) (fs.File, error) {
	file, err := r.MapFS.Open(name)
	if err != nil {
		return nil, err
	}
	r.open.Add(1)
	return remoteFile{file, must(file.Stat()), r, r.MapFS[name].Data}, nil
}

func (f remoteFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f remoteFile) Size() int64                { return max(f.folder.size, int64(len(f.start))) }
func (f remoteFile) Close() error               { f.folder.open.Add(-1); return nil }

func (f remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	f.folder.reads.Add(1)
	f.folder.bytes.Add(int64(len(p)))
	for i := copy(p, f.start[min(offset, int64(len(f.start))):]); i < len(p); i++ {
		p[i] = byte((offset + int64(i)) % 251)
	}
	return len(p), nil
}

func TestTerabytesCostAFewReads(t *testing.T) {
	const terabyte = 1 << 40
	header := fmt.Sprintf(`{"a":{"dtype":"F32","shape":[524288,524288],"data_offsets":[0,%d]},`+
		`"b":{"dtype":"U8","shape":[1],"data_offsets":[%[1]d,%d]}}`, int64(terabyte), int64(terabyte+1))
	safetensors := rawSafetensors(header, 0)
	gguf := rawGGUF(0, nil, rawTensor{"a", []uint64{1 << 19, 1 << 19}, 0, 0}, rawTensor{"b", []uint64{1}, 24, terabyte})
	for name, start := range map[string][]byte{"a.gguf": gguf, "": safetensors} {
		folder := &remoteFolder{
			MapFS: fileSet{"a.gguf": gguf, singleName: safetensors}.folder(), size: int64(len(start)) + terabyte + 1,
		}
		set := must(openIn(folder, name))
		if reads := folder.reads.Load(); reads > 2 {
			t.Errorf("the header took %d reads", reads)
		}
		if got, want := stored(set.Tensors["b"])[0], byte((folder.size-1)%251); got != want {
			t.Errorf("the last byte is %d, want %d", got, want)
		}
		must(set.Fingerprint())
		if reads, bytes := folder.reads.Load(), folder.bytes.Load(); reads > 40 || bytes > 3<<20 {
			t.Errorf("the fingerprint took %d reads and %d bytes", reads, bytes)
		}
		folder.size--
		_, err := openIn(folder, name)
		wantError(t, err, "cut off", `"b"`)
		if err := set.Close(); err != nil || folder.open.Load() != 0 {
			t.Errorf("%d files stay open: %v", folder.open.Load(), err)
		}
	}
}

func TestHalfAMillionTensors(t *testing.T) {
	const count = 520_000
	var header, listing []byte
	entries := make([]rawTensor, count)
	for i := range entries {
		name := fmt.Sprintf("model.layers.%d.experts.%d.weight", i/5000, i%5000)
		entries[i] = rawTensor{name, []uint64{1}, 24, uint64(i)}
		header = fmt.Appendf(header, `,"%s":{"dtype":"I8","shape":[1],"data_offsets":[%d,%d]}`, name, i, i+1)
		listing = fmt.Appendf(listing, `,"%s":"a.safetensors"`, name)
	}
	folder := fileSet{
		"a.gguf":        rawGGUF(count, [][]any{{"general.alignment", uint32(typeUint32), uint32(1)}}, entries...),
		"a.safetensors": rawSafetensors("{"+string(header[1:])+"}", count),
		indexName:       fmt.Appendf(nil, `{"weight_map":{%s}}`, listing[1:]),
	}
	for _, name := range []string{"a.gguf", ""} {
		if set := must(folder.open(name)); len(set.Tensors) != count {
			t.Errorf("%d tensors", len(set.Tensors))
		}
	}
}

func rawSafetensors(header string, dataBytes int) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header),
		make([]byte, dataBytes))
}
