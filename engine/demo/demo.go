// Package demo embeds the model named "demo": a tiny Qwen3-MoE that
// tools/train_demo.py trains, so that moeval can be tried with no download.
package demo

import (
	"embed"
	"io/fs"
)

//go:embed model
var embedded embed.FS

// Files returns the model as a Hugging Face folder, with config.json at its
// root. Its open files implement io.ReaderAt and io.Seeker.
func Files() fs.FS {
	// Sub fails only on a malformed path, and this one is a constant.
	files, _ := fs.Sub(embedded, "model")
	return files
}
