package prune_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/prune"
	"github.com/moeval/moeval/metrics/moe"
)

func deviceFrom(t *testing.T, text string) (moe.Device, error) {
	path := filepath.Join(t.TempDir(), "My Box.json")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	var options prune.Options
	err := options.SetDevice(path, 0)
	return options.Device, err
}

func TestDeviceOfTheFirstVersion(t *testing.T) {
	d, err := deviceFrom(t, `{"format_version": 1, "name": "M4 Pro", "resident_gb": 20, "prefill_tok_s": 500,
		"compute_ms_per_token": 9.5, "read_gb_s_1th": 3, "read_gb_s_4th": 6}`)
	if err != nil || d.Name != "m4_pro" || d.ResidentGB != 20 || *d.PrefillTokensPerSecond != 500 ||
		*d.ComputeMilliseconds != 9.5 ||
		*d.OneReader != 3 || *d.FourReaders != 6 {
		t.Errorf("%+v, %v", d, err)
	}
	d, err = deviceFrom(t, "\uFEFF{\r\n\"resident_gb\": 2, \"prefill_tok_s\": null}\r\n")
	if err != nil || d != (moe.Device{Name: "my_box", ResidentGB: 2}) {
		t.Errorf("%+v, %v", d, err)
	}
}

func TestBadDevices(t *testing.T) {
	for text, want := range map[string]string{
		``:                                       "no JSON",
		`[1]`:                                    "one JSON object",
		`{}`:                                     "lacks resident_gb",
		`{"resident_gb": "8"}`:                   `resident_gb must be a number above 0`,
		`{"resident_gb": 8, "read_gb_s_1th": 0}`: "read_gb_s_1th must be a number above 0",
		`{"resident_gb": 8, "ram": 1}`:           `"ram" is none of its keys`,
		`{"resident_gb": 8, "name": "--"}`:       "its name",
		`{"format_version": 2, "new": 1}`:        "update moeval",
	} {
		if _, err := deviceFrom(t, text); err == nil || !strings.Contains(err.Error(), want) ||
			!strings.Contains(err.Error(), "My Box.json") {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}

func TestReadsThatCannotBeTimedStayUnknown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "small")
	if err := os.WriteFile(path, []byte("GGUF"), 0o666); err != nil {
		t.Fatal(err)
	}
	var device moe.Device
	if err := prune.TimeReads(t.Context(), &device, []string{path}, 1e6); err == nil || device != (moe.Device{}) {
		t.Errorf("%+v, %v", device, err)
	}
}
