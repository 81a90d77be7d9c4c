package mix

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// This file words the commands by which llama-quantize gives a file a mix's types.

// Commands are for a POSIX shell. One is null if its program lacks a type of the mix.
type Commands struct {
	LlamaCpp *string `json:"llama_cpp"`
	IK       *string `json:"ik_llama_cpp"`
}

// Sources are the inputs of the commands.
type Sources struct {
	Ref    string // its GGUF file
	Folder string // the run's; empty for the working directory
	// StandsIn says that Ref is only a name, as the ref is no GGUF file on this machine.
	StandsIn   bool
	RefIsGGUF  bool
	Requantise bool // the ref has quantised tensors
}

// public has no folders, for a reader who has put the run's files beside the model's.
func (s Sources) public() Sources {
	s.Ref, s.Folder = page.LastElement(s.Ref), ""
	return s
}

func (s Sources) path(name string) string {
	return notAFlag(filepath.Join(s.Folder, filepath.FromSlash(name)))
}

func notAFlag(path string) string { return page.If(strings.HasPrefix(path, "-"), "./") + path }

// Any other type is ik_llama.cpp's alone.
var (
	sharedTypes = strings.Fields(`F32 F16 BF16 Q8_0 Q5_0 Q5_1 Q4_0 Q4_1 Q6_K Q5_K Q4_K Q3_K Q2_K MXFP4
		IQ4_NL IQ4_XS IQ3_S IQ3_XXS IQ2_S IQ2_XS IQ2_XXS IQ1_M IQ1_S`)
	llamaCppsOwnTypes = strings.Fields("Q2_0 Q1_0 TQ2_0 TQ1_0 NVFP4")
)

// commands gives each program's file a name of its own, since llama-quantize overwrites without asking.
func (r Result) commands(s Sources) (c Commands) {
	command := func(imatrix, mark, fileType string, flags ...string) *string {
		words := []string{"llama-quantize", "--imatrix", s.path(imatrix)}
		if s.Requantise {
			words = append(words, "--allow-requantize")
		}
		output := strings.TrimSuffix(r.FileName, ".gguf") + "-" + mark + ".gguf"
		return new(page.Command(slices.Concat(words, flags, []string{notAFlag(s.Ref), notAFlag(output), fileType})))
	}
	isLlamaCpps := func(choice Choice) bool { return slices.Contains(llamaCppsOwnTypes, choice.Type) }
	isIKs := func(choice Choice) bool { return !isLlamaCpps(choice) && !slices.Contains(sharedTypes, choice.Type) }
	if !slices.ContainsFunc(r.Tensors, isIKs) {
		// Some builds pass over a rule for the file type's own type, and apply their stock mix. Q8_0 has none.
		c.LlamaCpp = command(results.ImatrixFile, "llamacpp", "Q8_0", "--tensor-type-file", s.path(r.RecipeFile),
			"--override-kv", fmt.Sprint("general.file_type=int:", r.FileTypeID))
	}
	if !slices.ContainsFunc(r.Tensors, isLlamaCpps) {
		c.IK = command(results.LegacyImatrixFile, "ik", r.ikFileType(), "--custom-q", r.customQ())
	}
	return c
}

// ikFileType labels the file, which --override-kv does not do in ik_llama.cpp. There the rules always win, unless the
// file type is a float's. Of the names without a Q, the others are unknown there.
func (m Mix) ikFileType() string {
	if !strings.Contains(m.FileType, "Q") {
		return "Q8_0"
	}
	return m.FileType
}

// inLayer takes a Choice's pattern apart, into the layer and what follows it.
var inLayer = regexp.MustCompile(`^\^blk\\\.(\d+)(\\\..*)$`)

// customQ has a rule for each role and type. A role's commonest type comes after all others, and lists no layers.
func (m Mix) customQ() string {
	var rules, lastRules []string
	var roles []string
	layers := map[string]*page.Grouping{} // by role, then by type
	for _, choice := range m.Tensors {
		parts := inLayer.FindStringSubmatch(choice.Pattern)
		if parts == nil {
			rules = append(rules, choice.Pattern+"="+ikName(choice.Type))
			continue
		}
		layer, role := parts[1], parts[2]
		if layers[role] == nil {
			roles, layers[role] = append(roles, role), new(page.Grouping)
		}
		layers[role].Add(ikName(choice.Type), layer)
	}
	for _, role := range roles {
		commonest, most := "", 0
		for name, own := range layers[role].All() {
			// A pattern with alternatives may match another role in other layers.
			if len(own) > most && !strings.Contains(role, "(") {
				commonest, most = name, len(own)
			}
		}
		for name, own := range layers[role].All() {
			if name == commonest {
				lastRules = append(lastRules, `^blk\.\d+`+role+"="+name)
			} else {
				rules = append(rules, `^blk\.(`+strings.Join(own, "|")+")"+role+"="+name)
			}
		}
	}
	// The last is for any tensor that only ik_llama.cpp quantises.
	return strings.Join(slices.Concat(rules, lastRules, []string{".=q8_0"}), ",")
}

var ikCapitals = regexp.MustCompile(`^q\d_k$|^q8_kv`)

// ikName spells a type as ik_llama.cpp does, which minds the case: q4_K and q8_KV_r8, but iq4_k and q4_k_r4.
func ikName(name string) string {
	return ikCapitals.ReplaceAllStringFunc(strings.ToLower(name), func(found string) string {
		return "q" + strings.ToUpper(found[1:])
	})
}
