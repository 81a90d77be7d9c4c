package mix

import (
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/experts"
)

// What sensitivities.json says of itself.
const (
	SensitivitiesKind          = "sensitivities"
	SensitivitiesFormatVersion = 1
)

// The files of a run that a later one reads.
const (
	SensitivitiesFile = results.SensitivitiesFile
	ImatrixFile       = results.ImatrixFile
)

// Sensitivities is what each type would cost in each of a ref's tensors. It names files without their folders.
type Sensitivities struct {
	FormatVersion int    `json:"format_version"`
	Kind          string `json:"kind"`

	// Model is the ref, which RefFingerprint and Weights identify as in run.json.
	Model          string          `json:"model"`
	RefFingerprint string          `json:"ref_fingerprint"`
	Weights        results.Weights `json:"weights"`

	// Fingerprint covers all else that they were made from, and ImatrixFingerprint the content of the ImatrixFile.
	Fingerprint        string `json:"fingerprint"`
	ImatrixFingerprint string `json:"imatrix_fingerprint"`
	// GivenImatrix is the name of the imatrix; null if it was collected from the calibration text.
	GivenImatrix *string `json:"given_imatrix"`

	Calibration       []results.DataFingerprint `json:"calibration"`
	CalibrationTokens int64                     `json:"calibration_tokens"`
	// Sketch serves to find the calibration text among the data of a later run.
	Sketch *experts.Sketch `json:"sketch"`
	// ProbedTokens are those of the calibration text on which tensors were tried.
	ProbedTokens int64 `json:"probed_tokens"`
	// Passes is the work of that, counted in passes of the ref over the same tokens.
	Passes  float64  `json:"passes"`
	Caveats []string `json:"caveats"`

	// Tensors has all whose type llama-quantize would choose, in the order of the layers.
	Tensors []Tensor `json:"tensors"`
}

// Tensor is the sensitivity of one.
type Tensor struct {
	Name string `json:"name"`
	// Role is its name without the layer and the ending, such as "ffn_down_exps".
	Role    string `json:"role"`
	Layer   *int   `json:"layer"` // null outside the layers
	Weights int64  `json:"weights"`

	// Probe is the type in which it was tried, and ProbeKLD the share of its block's measured KLD that fell to it.
	// Both are null for a tensor that is tiny, or that the engine does not run.
	Probe    *string  `json:"probe"`
	ProbeKLD *float64 `json:"probe_kld"`
	// Types ascend in size.
	Types []Cost `json:"types"`
}

// Cost is that of one type for one tensor.
type Cost struct {
	Type string `json:"type"`
	// From names the file that holds it; null if it is rounded from the ref.
	From  *string `json:"from"`
	Bytes int64   `json:"bytes"`
	// RelativeError is its weighted squared error over the probe's; null without a probe.
	RelativeError *float64 `json:"relative_error"`
	// PredictedKLD is that times the ProbeKLD. It is also null if the probe changed nothing.
	PredictedKLD *float64 `json:"predicted_kld"`
}
