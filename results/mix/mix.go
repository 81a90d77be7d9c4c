// Package mix holds the documents of a search for each tensor's type: the mixes that it chose, and the sensitivities
// by which it chose them.
package mix

import "strings"

// ModelPrefix begins the name of a mix as a coder.
const ModelPrefix = "mix:"

// Mix is one choice of a type for each tensor.
type Mix struct {
	// Model names it as a coder, such as "mix:14GB".
	Model string `json:"model"`
	// Size is its budget as it was given. With an ExpertsSize, it is that of all but the routed experts.
	Size        string  `json:"size"`
	ExpertsSize *string `json:"experts_size"`

	// Bytes is the size of its file. For a safetensors ref it leaves out the header, which is unknown.
	Bytes int64 `json:"bytes"`
	// ExpertsBytes is the routed experts' part of that.
	ExpertsBytes int64 `json:"experts_bytes"`
	// BitsPerWeight leaves out the header.
	BitsPerWeight float64 `json:"bits_per_weight"`
	// PredictedKLD adds up its tensors' sensitivities. It is no measurement, and leaves out changes of routing.
	PredictedKLD float64 `json:"predicted_kld"`

	// FileName is the one that its GGUF file gets.
	FileName string `json:"file_name"`
	// FileType and FileTypeID are that file's general.file_type, which is named after its commonest type.
	FileType   string `json:"file_type"`
	FileTypeID int64  `json:"file_type_id"`

	// Tensors has all whose type llama-quantize would choose, in the order of the layers.
	Tensors []Choice `json:"tensors"`
}

// Choice is what a mix makes of one tensor.
type Choice struct {
	Name string `json:"name"`
	// Pattern is a regular expression for it in a recipe.
	Pattern string `json:"pattern"`
	Type    string `json:"type"`
	// From names the file from which it is copied; null if it is rounded from the ref.
	From   *string `json:"from"`
	Bytes  int64   `json:"bytes"`
	Pinned bool    `json:"pinned"`
}

// Rule is the choice as an item of llama-quantize's --tensor-type-file.
func (c Choice) Rule() string { return c.Pattern + "=" + strings.ToLower(c.Type) }

// Recipe is the text of that file. It names every tensor, so that nothing is left to llama-quantize's own mix.
func (m Mix) Recipe() string {
	var text strings.Builder
	for _, choice := range m.Tensors {
		text.WriteString(choice.Rule() + "\n")
	}
	return text.String()
}
