package packed

import "testing"

func TestMLXSettings(t *testing.T) {
	for members, want := range map[string]string{
		`"bits": 4`: "",
		// Like mlx-lm, take a matrix that is not named as its shapes describe it.
		`"bits": 8, "group_size": 32, "mode": "mxfp8"`:       "",
		`"bits": 4, "a.sparse": {"bits": 8}, "lora.b": true`: "",
		`"bits": 4, "m": {"bits": 4}`:                        "affine, with 3 bits and groups of 64",
		`"bits": 4, "m": {"bits": 3, "group_size": 32}`:      "not what quantization says",
		`"bits": 4, "m": {"mode": "mxfp4"}`:                  "not what quantization says",
		`"bits": 1`:                                          "quantization.bits is 1",
		`"bits": 4, "mode": "ternary"`:                       `quantization.mode is "ternary"`,
		`"bits": 4, "other": {"group_size": 0.5}`:            "quantization.other.group_size",
		`"bits": 4, "hadamard": true`:                        "quantization.hadamard",
		`"bits": 4, "rotation": {"block": 128}`:              "quantization.rotation",
		`"quant_method": "fp8"`:                              "holds MLX's codes",
	} {
		f := named(t, "affine3")
		f.Config = parse(t, "{"+members+"}")
		if err := f.fault(t); want != "" {
			wantError(t, err, want)
		} else if err != nil {
			t.Errorf("%s: %v", members, err)
		}
	}
}
