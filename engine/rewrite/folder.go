package rewrite

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/internal/files"
)

const (
	configName    = "config.json"
	cardName      = "README.md"
	indexName     = "model.safetensors.index.json"
	templatesName = "additional_chat_templates"
	// A file beside the weights is held in memory. The largest tokenizers take about 35 MB.
	smallFileBytes = 128 << 20
)

var (
	// stale matches other copies of the weights, and files that describe the experts by their old numbers.
	stale = regexp.MustCompile(`\.(safetensors|gguf|bin|pt|pth|ckpt|h5|msgpack|onnx|onnx_data|npz)` +
		`(\.index\.json)?$|^params\.json$|tier_profile\.json$`)
	// These hold what quantization_config does.
	quantizationFiles = []string{
		"hf_quant_config.json", "quantize_config.json", "quant_config.json", "quantization_config.json",
	}
)

func (p *planner) addSafetensors() error {
	for _, shard := range p.Set.Files {
		metadata, err := shard.SafetensorsMetadata()
		if err != nil {
			return err
		}
		p.files = append(p.files, file{shard.Name, safetensorsPieces(metadata, p.tensors[shard])})
	}
	return nil
}

// addOtherFiles follows addSafetensors.
func (p *planner) addOtherFiles() error {
	shardOf, size := map[string]string{}, int64(0)
	for shard, tensors := range p.tensors {
		for _, t := range tensors {
			shardOf[t.name], size = shard.Name, size+total(t.pieces)
		}
	}
	if len(p.files) > 1 || p.files[0].name != "model.safetensors" {
		contents := map[string]any{"metadata": map[string]int64{"total_size": size}, "weight_map": shardOf}
		index, err := json.MarshalIndent(contents, "", "  ")
		if err != nil {
			return err
		}
		p.addSmall(indexName, append(index, '\n'))
	}
	if err := p.copySmallFiles(); err != nil {
		return err
	}
	if p.record != nil {
		p.addSmall(recordName, p.record.indented())
	}
	return p.addEdited(configName, p.editConfig)
}

func (p *planner) addSmall(name string, data []byte) {
	p.files = append(p.files, file{name, []piece{literal(data)}})
}

func safetensorsPieces(metadata []byte, tensors []tensor) []piece {
	var members [][]byte
	if metadata != nil {
		members = append(members, append([]byte(`"__metadata__":`), metadata...))
	}
	pieces, offset := make([]piece, 1, 1+len(tensors)), int64(0)
	for _, t := range tensors {
		end, shape := offset+total(t.pieces), strings.ReplaceAll(fmt.Sprint(t.shape), " ", ",")
		members = append(members, fmt.Appendf(nil, `%s:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`, quoted(t.name),
			t.origin.Type, shape, offset, end))
		pieces, offset = append(pieces, t.pieces...), end
	}
	header := fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
	header = append(header, bytes.Repeat([]byte(" "), -len(header)&7)...) // so that the data is aligned
	pieces[0] = literal(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...))
	return pieces
}

// copySmallFiles takes the tokenizer, templates, code, licence and the like, and names what it leaves out.
func (p *planner) copySmallFiles() error {
	var left []string
	err := fs.WalkDir(p.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		isShard := func(shard *container.File) bool {
			return shard.Name == name || strings.HasPrefix(shard.Name, name+"/")
		}
		if err != nil || name == "." || name == templatesName && entry.IsDir() {
			return err
		}
		switch info, err := fs.Stat(p.Files, name); { // which follows a link
		case strings.HasPrefix(entry.Name(), "."), name == configName, name == indexName, name == "__pycache__",
			name == recordName && p.record != nil, slices.ContainsFunc(p.Set.Files, isShard):
		case err != nil || !info.Mode().IsRegular() || info.Size() > smallFileBytes || stale.MatchString(name):
			left = append(left, name)
		case slices.Contains(quantizationFiles, name):
			return p.addEdited(name, p.renameExperts)
		default:
			data, err := fs.ReadFile(p.Files, name)
			if name == cardName && p.record != nil {
				data = p.withNotice(data)
			}
			p.addSmall(name, data)
			return err
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	if more := len(left) - 5; more > 0 {
		left = append(left[:5], fmt.Sprintf("and %d more", more))
	}
	if len(left) > 0 {
		p.Warnings = append(p.Warnings,
			"the saved checkpoint leaves out what may hold or describe the unpruned weights: "+strings.Join(left, ", "))
	}
	return err
}

func (p *planner) addEdited(name string, edit func(*document, *node) error) error {
	text, err := files.ReadTextFrom(p.Files, name)
	if err != nil {
		return err
	}
	d, root, err := parse(text)
	if err == nil {
		err = edit(d, root)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	p.addSmall(name, d.edited())
	return nil
}
