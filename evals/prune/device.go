package prune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/metrics/moe"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// The devices that need no file.
const (
	Here  = "here"
	M5Air = "m5_air"
)

// DeviceFormatVersion is the newest version of a device's file.
const DeviceFormatVersion = 1

const deviceKeys = "name, resident_gb, prefill_tok_s, compute_ms_per_token, read_gb_s_1th and read_gb_s_4th"

// SetDevice takes Here, M5Air or a file. memory is the bytes that this process may use, of which Here gives
// half to experts.
func (o *Options) SetDevice(name string, memory int64) (err error) {
	o.Measured = name == Here
	switch name {
	case Here:
		o.Device = moe.Device{Name: Here, ResidentGB: float64(memory) / 2 / moe.GB}
	case M5Air:
		o.Device = moe.Device{
			Name: M5Air, ResidentGB: 7.5, PrefillTokensPerSecond: new(356.0), ComputeMilliseconds: new(12.0),
			OneReader: new(3.9), FourReaders: new(6.8),
		}
	default:
		o.Device, err = readDevice(name)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("--device is %s, %s or a JSON file, and there is no file %q", Here, M5Air, name)
		} else if err != nil {
			return fmt.Errorf("the device %s: %w", name, err)
		}
	}
	return nil
}

// deviceConstants is what run.json records of a device that is not measured, so that shards can be held to it.
func (o *Options) deviceConstants() any {
	if o.Measured {
		return nil
	}
	constants := o.Device
	constants.Name = "" // which may be its file's
	text, _ := json.Marshal(constants)
	return string(text)
}

func readDevice(path string) (device moe.Device, err error) {
	file, err := os.Open(path)
	if err != nil {
		return device, err
	}
	const largest = 64 << 10 // a model may have been named by mistake
	text, err := io.ReadAll(io.LimitReader(file, largest))
	if err := errors.Join(err, file.Close()); err != nil {
		return device, err
	}
	text, err = files.DecodeText(text)
	if err != nil {
		return device, fmt.Errorf("it %w", err)
	}
	var values map[string]any
	if err := json.Unmarshal(text, &values); errors.As(err, new(*json.SyntaxError)) {
		return device, fmt.Errorf("it is no JSON (%w): write an object with the keys %s", err, deviceKeys)
	} else if err != nil {
		return device, errors.New("it must be one JSON object, with the keys " + deviceKeys)
	}
	if version, _ := values["format_version"].(float64); version > DeviceFormatVersion {
		return device, fmt.Errorf("it has format version %v, and this moeval reads up to %d: update moeval",
			version, DeviceFormatVersion)
	}
	return deviceOf(values, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
}

func deviceOf(values map[string]any, stem string) (device moe.Device, err error) {
	var resident, version *float64
	numbers := map[string]**float64{
		"format_version": &version, "resident_gb": &resident, "prefill_tok_s": &device.PrefillTokensPerSecond,
		"compute_ms_per_token": &device.ComputeMilliseconds, "read_gb_s_1th": &device.OneReader,
		"read_gb_s_4th": &device.FourReaders,
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		const least, most = 1e-9, 1e12 // so that no product or quotient overflows
		number, _ := values[key].(float64)
		switch {
		case key == "name":
			device.Name, _ = values[key].(string)
			if prunedoc.KeyPart(device.Name) == "" {
				return device, errors.New(
					"its name must be a text with a letter from a to z or a digit, for the result's keys")
			}
		case numbers[key] == nil:
			return device, fmt.Errorf("%q is none of its keys, which are %s", key, deviceKeys)
		case values[key] == nil:
		case number < least || number > most:
			shown, _ := json.Marshal(values[key]) // it came from JSON
			return device, fmt.Errorf("%s must be a number above 0 (from %g to %g), not %.40s", key, least, most, shown)
		default:
			*numbers[key] = &number
		}
	}
	if resident == nil {
		return device, errors.New("it lacks resident_gb, the GB of memory for experts")
	}
	device.Name, device.ResidentGB = cmp.Or(prunedoc.KeyPart(cmp.Or(device.Name, stem)), "device"), *resident
	return device, nil
}
