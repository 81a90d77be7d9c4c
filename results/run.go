package results

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moeval/moeval/results/page"
)

// Run is run.json: what was run, on what, and how.
type Run struct {
	FormatVersion int       `json:"format_version"`
	Version       string    `json:"moeval_version"`
	Command       string    `json:"command"`   // such as "kld"
	Arguments     []string  `json:"arguments"` // as typed, without the program's name
	Started       time.Time `json:"started"`

	// StartedIn leads from the run's folder to the one that its relative paths start from. A coder's sub-folder has
	// none, nor has a run of the first release.
	StartedIn string `json:"started_in,omitempty"`

	// Settings holds every resolved setting by its flag's name. Read gives numbers as json.Number.
	Settings map[string]any `json:"settings"`

	CPU          string       `json:"cpu"`
	Kernels      string       `json:"kernel_tier"`
	Fingerprints Fingerprints `json:"fingerprints"`
	Warnings     []string     `json:"warnings"`

	// GPU names the device that did the scoring, and its driver. It is empty without --gpu.
	GPU string `json:"gpu,omitempty"`
	// FellBack lists in order the operations that the GPU handed to the CPU, in any attempt or shard.
	FellBack []string `json:"fell_back,omitempty"`

	// ResumedUnder lists the engines, other than its own, under which an unfinished run went on.
	ResumedUnder []Engine `json:"resumed_under,omitempty"`

	// Coders lists the sub-folders of a run with several coders, and is empty in each of those.
	Coders []CoderFolder `json:"coders,omitempty"`

	// Files lists what the run wrote in its folder, which is all that a run that replaces it may remove.
	Files []File `json:"files,omitempty"`
}

// Typed reports whether a flag was on the command line.
func (r Run) Typed(flag string) bool {
	return slices.ContainsFunc(r.Arguments, func(word string) bool {
		return word == "--"+flag || strings.HasPrefix(word, "--"+flag+"=")
	})
}

// AddFellBack adds operations to FellBack, and reports whether any was new.
func (r *Run) AddFellBack(operations []string) bool {
	known := len(r.FellBack)
	r.FellBack = slices.Concat(r.FellBack, operations)
	slices.Sort(r.FellBack)
	r.FellBack = slices.Compact(r.FellBack)
	return len(r.FellBack) > known
}

// SettingNames is the setting that maps coders to the names that they were given. It is absent if there are none.
const SettingNames = "coder-names"

// Engine is what decides the last bits of a run's figures.
type Engine struct {
	Version string `json:"moeval_version"`
	Kernels string `json:"kernel_tier"`
	GPU     string `json:"gpu,omitempty"`
}

func (e Engine) andGPU() string { return page.If(e.GPU != "", " and the GPU "+e.GPU) }

// Engine is the one under which the run began.
func (r Run) Engine() Engine { return Engine{r.Version, r.Kernels, r.GPU} }

// MixedEngines warns of each of the rest that is not the first. what is such as "the run began".
func MixedEngines(what string, first Engine, rest ...Engine) (warnings []string) {
	for _, other := range rest {
		if other != first {
			warnings = append(warnings, fmt.Sprintf("%s under moeval %s with %s, "+
				"and the rest is from %s with %s: its figures may differ slightly from those of either", what,
				first.Version, first.Kernels+" kernels"+first.andGPU(), other.Version, other.Kernels+other.andGPU()))
		}
	}
	return warnings
}

// File is one that a run wrote.
type File struct {
	Path string `json:"path"` // within the run's folder, with forward slashes
	// SHA256 is in hexadecimal. It is empty for run.json itself, and for a file that is still growing.
	SHA256 string `json:"sha256,omitempty"`
}

// Fingerprints tell whether two runs used the same inputs. They are opaque: compare them for equality only.
type Fingerprints struct {
	Ref      string            `json:"ref,omitempty"`
	Coder    string            `json:"coder,omitempty"`
	Data     []DataFingerprint `json:"data,omitempty"`
	TokenIDs string            `json:"token_ids,omitempty"`
	// Calibration is of the text or the profile by which experts were ranked.
	Calibration string `json:"calibration,omitempty"`
	// Imatrix is of the importance matrix by which views were rounded.
	Imatrix string `json:"imatrix,omitempty"`
	// Weights has the ref's, then each coder's. Ref and Coder cover a model's settings and only samples of its
	// weights. Runs of the first release have none.
	Weights []Weights `json:"weights,omitempty"`
}

// DataFingerprint identifies one source of data.
type DataFingerprint struct {
	Domain      string `json:"domain,omitempty"`
	Source      string `json:"source"`
	Fingerprint string `json:"fingerprint"`
}

// CoderFolder names the sub-folder that holds one coder's results.
type CoderFolder struct {
	Model       string `json:"model"`
	Folder      string `json:"folder"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Token is a row of tokens.parquet: one scored token. Log-probabilities are natural, and of Token.
type Token struct {
	// Benchmark is such as AIME2025. It may be empty in a run of only one.
	Benchmark string `parquet:"benchmark,dict" saved:"Benchmark"`
	Sequence  int32  `parquet:"sequence" saved:"Sequence"` // from 0 in each benchmark
	// Position is that of Token in its sequence, from 0. The models saw what precedes it.
	Position     int32   `parquet:"position" saved:"Position"`
	Domain       string  `parquet:"domain,dict" saved:"Domain"`
	Token        int32   `parquet:"token" saved:"Token"`
	KLD          float64 `parquet:"kld" saved:"KLD"`
	RefLogProb   float64 `parquet:"logprob_ref" saved:"RefLogProb"`
	CoderLogProb float64 `parquet:"logprob_coder" saved:"CoderLogProb"`
	RefTop1      int32   `parquet:"top1_ref" saved:"RefTop1"`
	CoderTop1    int32   `parquet:"top1_coder" saved:"CoderTop1"`
	// Rank is that of RefTop1 among the coder's choices: 1 is first, and 0 is beyond a server's list.
	Rank int32 `parquet:"ref_top1_rank" saved:"Rank"`
	// RefTop1Prob is the probability that the ref gives to RefTop1: its confidence. It is 0, and null in the file,
	// where it was not measured.
	RefTop1Prob float32 `parquet:"top1_prob_ref,optional" saved:"RefTop1Prob"`
}

// Folder is the content of one coder's finished run.
type Folder struct {
	Document Document
	Run      Run
	Tokens   []Token  // by benchmark, sequence and position
	Samples  []Sample // only in generate mode
}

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
