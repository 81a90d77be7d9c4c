package packed

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// globalEnding is that of compressed-tensors' scale for NVFP4, which is the reciprocal of ModelOpt's.
const globalEnding = ".input_global_scale"

// Input returns how the input of a quantised matrix is rounded. No static scale may be read until it has been called
// for every matrix, since several share one.
func (f *Finder) Input(stem string) (device.InputFormat, error) {
	own := f.activations.of(stem)
	format, err := own.format, own.err
	switch {
	case f.refusal != nil:
		return device.InputFormat{}, nil //nolint:nilerr // the settings are left aside, as Warnings says
	case err == nil && format.Rounds() && (format.Scaling == device.Static || format.Scaling == device.TwoLevels):
		format.Static, err = f.staticScale(stem, own)
	}
	if err != nil {
		return format, fmt.Errorf("cannot round the activations of %s: %w", stem, err)
	}
	return format, nil
}

// fusedModules are those that vLLM multiplies as one matrix, by one quantised input. So are all of a layer's experts.
var (
	fusedModules = map[string]string{
		"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj", "w3": "w1", "kv_a_proj_with_mqa": "q_a_proj",
		"in_proj_z": "in_proj_qkv", "in_proj_a": "in_proj_b", "wkv": "wq_a",
	}
	expertNumber = regexp.MustCompile(`\.experts\.(\d+)\.`)
)

// sharing tells apart the sets of matrices that share a static scale.
type sharing struct {
	module string
	declaration
}

// staticScale adds a matrix's calibration to the scale that it shares.
func (f *Finder) staticScale(stem string, own declaration) (device.StaticScale, error) {
	endings := []string{".input_scale", ".activation_scale", "_activation_scale", "_input_scale"}
	if own.format.Scaling == device.TwoLevels && f.method == compressedTensors {
		endings = []string{globalEnding}
	}
	found := calibration{expert: -1}
	if match := expertNumber.FindStringSubmatch(stem); match != nil {
		found.expert, _ = strconv.Atoi(match[1]) // the stem was made from that number
	}
	for _, ending := range endings {
		found.scales = cmp.Or(found.scales, f.tensors[stem+ending])
	}
	if own.asymmetric {
		found.zeros = f.tensors[stem+".input_zero_point"]
	}
	if err := found.check(stem, endings[0], own.asymmetric); err != nil {
		return nil, err
	}
	module := expertNumber.ReplaceAllString(stem, ".experts.")
	last := strings.LastIndex(module, ".") + 1
	key := sharing{module[:last] + cmp.Or(fusedModules[module[last:]], module[last:]), own}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.scales[key] == nil {
		f.scales[key] = &sharedScale{}
	}
	f.scales[key].parts = append(f.scales[key].parts, found)
	return f.scales[key], nil
}

// calibration is the scale of one matrix's input, or those of a stack's.
type calibration struct {
	scales, zeros *container.Tensor // zeros is nil if the scales are symmetric
	expert        int               // -1 unless the matrix is a single expert's
}

// serves reports whether the scale at an index is that of any of some experts.
func (c calibration) serves(experts []int32, index, scales int) bool {
	expert := c.expert
	if expert < 0 && scales > 1 {
		// The first dimension that is not 1 counts a stack's experts.
		axis := slices.IndexFunc(c.scales.Shape, func(size int) bool { return size != 1 })
		expert = index / (scales / c.scales.Shape[axis])
	}
	return expert < 0 || slices.Contains(experts, int32(expert))
}

func (c calibration) check(stem, ending string, asymmetric bool) error {
	const mostBytes = 1 << 16 // enough for two scales for each expert of any stack
	switch {
	case c.scales == nil:
		return fmt.Errorf("tensor %s%s is missing", stem, ending)
	case asymmetric && c.zeros == nil:
		return fmt.Errorf("tensor %s.input_zero_point is missing", stem)
	case !slices.Contains(floatTypes, c.scales.Type) || c.scales.Bytes == 0 || c.scales.Bytes > mostBytes:
		return c.scales.Errorf("is %s of shape %v, and not a few floats", c.scales.Type, c.scales.Shape)
	case asymmetric && (!slices.Contains(integerTypes, c.zeros.Type) || !slices.Equal(c.zeros.Shape, c.scales.Shape)):
		return c.zeros.Errorf("is %s of shape %v, and not an integer for each scale", c.zeros.Type, c.zeros.Shape)
	}
	return nil
}

// read returns the scales, and their zero points if there are any.
func (c calibration) read() (scales []float32, zeros []int64, err error) {
	scratch := make([]byte, c.scales.Bytes)
	scales = make([]float32, len(scratch)/scaleBytes(c.scales))
	if err := decodeFrom(c.scales, scales, 0, scratch); err != nil {
		return nil, nil, err
	}
	for index, stored := range scales {
		if strings.HasSuffix(c.scales.Name, globalEnding) {
			scales[index] = 1 / stored
		}
		// An expert that calibration never reached may have a scale of 0.
		if !(scales[index] >= 0 && scales[index] <= math.MaxFloat32) {
			return nil, nil, c.scales.Errorf("holds %v, which is no scale; calibrate the model again", stored)
		}
	}
	if c.zeros != nil {
		zeros, err = c.zeros.Integers()
	}
	return scales, zeros, err
}

// sharedScale is a device.StaticScale that covers the ranges of several calibrations.
type sharedScale struct {
	parts []calibration
	kept  []int32 // the experts whose calibrations count; nil for all

	once        sync.Once
	scale, zero float32
	err         error
}

func (s *sharedScale) Read() (scale, zero float32, err error) {
	s.once.Do(func() { s.scale, s.zero, s.err = s.widest() })
	return s.scale, s.zero, s.err
}

func (s *sharedScale) KeepExperts(experts []int32) { s.kept = experts }

func (s *sharedScale) widest() (scale, zero float32, err error) {
	codes := vector.Int8
	var low, high float64 // of the values that asymmetric scales cover
	for _, part := range s.parts {
		scales, zeros, err := part.read()
		if err != nil {
			return 0, 0, err
		}
		for index, own := range scales {
			if s.kept != nil && !part.serves(s.kept, index, len(scales)) {
				continue
			}
			scale = max(scale, own)
			if zeros != nil {
				low = min(low, float64(own)*(float64(codes.Low)-float64(zeros[index])))
				high = max(high, float64(own)*(float64(codes.High)-float64(zeros[index])))
			}
		}
	}
	if scale == 0 {
		return 0, 0, s.parts[0].scales.Errorf("gives a scale of 0; calibrate the model again")
	}
	if high == low {
		return scale, 0, nil
	}
	step := (high - low) / float64(codes.High-codes.Low)
	return float32(step), codes.Low - float32(math.Round(low/step)), nil
}
