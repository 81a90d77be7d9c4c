package engine

import (
	"embed"
	"io/fs"
)

// The model named "demo" is a tiny Qwen3-MoE that tools/train_demo.py trains, so that moeval can be tried with no
// download.
//
//go:embed demo/model
var embeddedDemo embed.FS

// demoFiles returns the model as a Hugging Face folder, with config.json at its root. Its open files implement
// io.ReaderAt and io.Seeker.
func demoFiles() fs.FS {
	// Sub fails only on a malformed path, and this one is a constant.
	files, _ := fs.Sub(embeddedDemo, "demo/model")
	return files
}
