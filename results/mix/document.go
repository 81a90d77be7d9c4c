package mix

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/internal/viewname"
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/schema"
)

// What result.json says of itself.
const (
	Kind          = results.MixCommand
	FormatVersion = 1
)

// The schemas of result.json and of the SensitivitiesFile.
var (
	Schema              = schema.Of[Document](Kind, "The result of moeval mix", FormatVersion)
	SensitivitiesSchema = schema.Of[Sensitivities](SensitivitiesKind, "sensitivities.json of a run of moeval mix",
		SensitivitiesFormatVersion)
)

// Document is result.json.
type Document struct {
	FormatVersion int    `json:"format_version"`
	Kind          string `json:"kind"`
	BaseModel     string `json:"base_model"` // the ref
	Hardware      string `json:"hardware"`
	// DataSource and ScoredTokens are those of the measurements, and null without any.
	DataSource   *string `json:"data_source"`
	ScoredTokens *int    `json:"scored_tokens"`

	Verdict []string `json:"verdict"` // a paragraph for each mix
	Caveats []string `json:"caveats"`

	Mixes  []Result `json:"mixes"`  // in the order of their sizes on the command line
	Coders []Coder  `json:"coders"` // that were given, and measured beside the mixes
}

// Result is a mix with what was measured of it, and the ways to make it.
type Result struct {
	Name string `json:"name"` // as pages and plots have it, such as "mix 14GB"
	Figures
	RecipeFile string   `json:"recipe"` // within the run's folder
	Commands   Commands `json:"commands"`
	Mix
}

// Coder is a model that the user gave.
type Coder struct {
	Name  string `json:"name"`
	Model string `json:"model"`
	// Bytes is the size of its file, or for a view that of its weights.
	Bytes         int64   `json:"bytes"`
	BitsPerWeight float64 `json:"bits_per_weight"`
	Figures
}

// Figures are a model's measurements. All are null if it was not measured.
type Figures struct {
	// Folder is the sub-folder that has all its results.
	Folder    *string           `json:"folder"`
	MeanKLD   *float64          `json:"mean_kld"`
	MeanKLDCI *metrics.Interval `json:"mean_kld_ci95"`
	Top1      *float64          `json:"top1_agreement_pct"`
	Top1CI    *metrics.Interval `json:"top1_agreement_pct_ci95"`
	// PerplexityRatio is the model's over the ref's.
	PerplexityRatio *float64 `json:"ppl_ratio"`
}

// NewDocument takes the results of all that was measured, which lie in dirs. It leaves the words and the commands out.
func NewDocument(mixes []Mix, folders []results.Folder, dirs []string) Document {
	d := Document{FormatVersion: FormatVersion, Kind: Kind}
	for _, own := range mixes {
		size, expertsSize, _ := viewname.Mix(own.Model)
		d.Mixes = append(d.Mixes, Result{
			Name: label.Stem(own.Model), RecipeFile: results.RecipeFile(size, expertsSize), Mix: own,
		})
	}
	var models []label.Model
	for _, content := range folders {
		models = append(models, label.Model{Source: content.Document.Model, Given: content.Document.ModelName})
	}
	labels := label.All(models)
	for index, content := range folders {
		measured := content.Document
		d.DataSource, d.ScoredTokens = &measured.KLD.DataSource, &measured.KLD.ScoredTokens
		figures := figuresOf(measured.KLD, filepath.Base(dirs[index]))
		if at := slices.IndexFunc(mixes, func(own Mix) bool { return own.Model == measured.Model }); at >= 0 {
			d.Mixes[at].Figures = figures
			continue
		}
		d.Coders = append(d.Coders, Coder{
			Name: labels[index].Text, Model: measured.Model, Figures: figures,
			Bytes: cmp.Or(measured.ModelFileBytes, measured.ModelBytes), BitsPerWeight: measured.ModelBitsPerWeight,
		})
	}
	return d
}

func figuresOf(block *results.Block, folder string) Figures {
	return Figures{
		Folder: &folder, MeanKLD: &block.MeanKLD, MeanKLDCI: block.MeanKLDCI, Top1: &block.Top1, Top1CI: block.Top1CI,
		PerplexityRatio: new(block.Overall.Coder / cmp.Or(block.Overall.Ref, 1)), // an outline's are 0
	}
}

// GateScopes makes a bare key of --fail-if apply to each mix, and to no given coder.
func (Document) GateScopes() []string { return []string{"mixes.*"} }
