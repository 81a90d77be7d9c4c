package container

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

// start returns the file's first bytes: enough to tell what it is.
func (f *File) start() ([]byte, error) {
	start := make([]byte, min(f.Size, 512))
	_, err := f.ReadAt(start, 0)
	return start, err
}

// impostor explains a file that does not start as the wanted kind of file does.
func (f *File) impostor(start []byte, wanted string) error {
	decoded, _ := files.DecodeText(start) // it need not be text
	text := strings.ToLower(string(bytes.TrimSpace(decoded)))
	begins := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
	}
	switch {
	case len(start) == 0:
		return f.errorf("is empty; %s", downloadAgain)
	case begins("version https://git-lfs", "version https://hawser"):
		return f.errorf(
			"is a Git LFS pointer, not the file itself; run `git lfs pull`, or download it with `hf download`")
	case begins("# xet version"):
		return f.errorf("is a Xet pointer, not the file itself; download it with `hf download`")
	case begins("<!doctype", "<html", "<head", "<?xml", "<!--"):
		return f.errorf("is an HTML or XML page, not %s; "+
			"download it from the /resolve/ address, with a token if the model is gated", wanted)
	case len(bytes.Trim(start, "\x00")) == 0:
		return f.errorf("starts with nothing but zeros, as an unfinished download does; finish it, or %s",
			downloadAgain)
	case bytes.HasPrefix(start, []byte(ggufMagic)):
		return f.errorf("is a GGUF file, not %s; give it the ending .gguf and name the file itself", wanted)
	case bytes.HasPrefix(start, []byte(logitsMagic)):
		return f.errorf("is llama.cpp's logits file, which holds no weights; " +
			"it serves only as the --ref of 'moeval kld', to score its own tokens")
	case looksLikeSafetensors(start):
		return f.errorf("is a safetensors file, not %s; name the folder that holds it and its config.json", wanted)
	case begins("lmgg", "fmgg", "tjgg"):
		return f.errorf("is in the GGML format that GGUF replaced; convert the model again with a current llama.cpp")
	case begins("pk\x03\x04"):
		return f.errorf("is a zip archive or a PyTorch pickle, not %s; unpack or convert it", wanted)
	default:
		return f.errorf("is not %s: it starts with %q; check the path, or %s",
			wanted, start[:min(len(start), 40)], downloadAgain)
	}
}

// looksLikeSafetensors reports whether a file starts with a length and then JSON. The format has no magic.
func looksLikeSafetensors(start []byte) bool {
	return len(start) > 8 && binary.LittleEndian.Uint64(start) < 1<<32 &&
		bytes.HasPrefix(bytes.TrimLeft(start[8:], " \t\r\n"), []byte("{"))
}

func (f *File) cutOffInHeader() error {
	return f.errorf("is cut off inside its header, after %d bytes; %s", f.Size, downloadAgain)
}
