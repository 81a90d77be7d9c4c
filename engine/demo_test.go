package engine

import (
	"io"
	"io/fs"
	"slices"
	"testing"
)

func TestDemoIsOneSmallModelFolder(t *testing.T) {
	entries, err := fs.ReadDir(demoFiles(), ".")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	var total int64
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			t.Fatal(err)
		}
		if info.Size() == 0 {
			t.Errorf("%s is empty", entry.Name())
		}
		names = append(names, entry.Name())
		total += info.Size()
	}
	want := []string{
		"chat_template.jinja", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json",
	}
	if !slices.Equal(names, want) {
		t.Errorf("files are %q, want %q", names, want)
	}
	if total >= 4_000_000 {
		t.Errorf("the model takes %d bytes, want under 4 MB", total)
	}
}

func TestDemoWeightsCanBeReadAtAnOffset(t *testing.T) {
	file, err := demoFiles().Open("model.safetensors")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	reader, ok := file.(io.ReaderAt)
	if !ok {
		t.Fatalf("%T is no io.ReaderAt", file)
	}
	// A safetensors file holds an 8-byte length, then a JSON object.
	first := make([]byte, 1)
	if _, err := reader.ReadAt(first, 8); err != nil || first[0] != '{' {
		t.Errorf("byte 8 is %q (error %v), want the header's opening brace", first, err)
	}
}
