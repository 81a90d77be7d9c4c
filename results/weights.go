package results

// Weights tells whether two runs used the same bytes of one model's weights. Each key is opaque, and empty where it
// is unknown. A server has none.
type Weights struct {
	// Content is a checksum of every tensor that the model uses. A streamed model has none, and a large one has
	// none until most of it has been read.
	Content string `json:"content,omitempty"`
	// Hub stands for the checksums that the Hub lists for the model's files.
	Hub string `json:"hub,omitempty"`
	// Files stands for the very files on a disk, as long as nothing touches them. A copy has another.
	Files string `json:"files,omitempty"`
}

// Same reports whether two models have the same weights, and whether that can be told.
func (w Weights) Same(other Weights) (same, known bool) {
	switch {
	case w.Content != "" && other.Content != "":
		return w.Content == other.Content, true
	case w == other, w.Files != "" && w.Files == other.Files:
		return true, true
	case w.Hub != "" && other.Hub != "":
		return w.Hub == other.Hub, true
	}
	return false, false
}
