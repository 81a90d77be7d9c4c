package hub

import (
	"slices"
	"strings"
	"testing"
)

// chosen returns the weights that a name's suffix picks, or the error. An index names the files after "=".
func chosen(listing, quant string) string {
	entries, index := map[string]entry{}, ""
	for name := range strings.FieldsSeq(listing) {
		name, shards, _ := strings.Cut(name, "=")
		entries[name] = entry{}
		for shard := range strings.FieldsFuncSeq(shards, func(r rune) bool { return r == ',' }) {
			index += `, "` + shard + `": "` + shard + `"`
		}
	}
	selected, err := selectFiles(entries, quant, func(string) ([]byte, error) {
		return []byte(`{"weight_map": {` + index[1:] + `}}`), nil
	})
	if err != nil {
		return err.Error()
	}
	return strings.Join(selected.files, " ")
}

func TestCompanionsAreNoModels(t *testing.T) {
	for _, companion := range []string{
		"mtp-W-Q8_0.gguf", "MTP-W-Q8_0.gguf", "eagle3-W-Q8_0.gguf", "dflash-W-Q8_0.gguf", "dspark-W-Q8_0.gguf",
		"W-mtp-Q8_0.gguf", "W-MTP-Q8_0.gguf", "W-Q8_0-dflash.gguf", "mtp-W-Q8_0-00001-of-00001.gguf",
		"W.mmproj-Q8_0.gguf",
		"imatrix-W-Q8_0.gguf", "imatrix_unsloth.gguf", "W.imatrix.gguf", "W-BF16-imatrix.gguf", "W-Q8_0.imatrix.gguf",
	} {
		for _, quant := range []string{"Q8_0", ""} {
			if got := chosen("W-Q8_0.gguf "+companion, quant); got != "W-Q8_0.gguf" {
				t.Errorf("beside %s, %q gives %s", companion, quant, got)
			}
		}
		names := slices.Sorted(slices.Values([]string{"W-Q8_0.gguf", companion}))
		if got := LocalGGUFs(names); !slices.Equal(got, []string{"W-Q8_0.gguf"}) {
			t.Errorf("beside %s, a folder stands for %v", companion, got)
		}
	}
}

func TestChoiceOfFiles(t *testing.T) {
	const (
		first, second = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
		index         = " config.json " + indexFile + "="
	)
	for _, c := range []struct{ listing, quant, want string }{
		// A companion does not stand in for a format that the model lacks, but its own name reaches it.
		{"W-Q4_0.gguf mtp-W-Q8_0.gguf W-mtp-Q8_0.gguf", "Q8_0", "there is no Q8_0 GGUF; choose one of :Q4_0"},
		{"W-Q4_0.gguf imatrix-W-BF16.gguf", "BF16", "there is no BF16 GGUF; choose one of :Q4_0"},
		{"W-Q4_0.gguf W-mtp-Q8_0.gguf", "W-mtp-Q8_0.gguf", "W-mtp-Q8_0.gguf"},
		{"W-Q8_0.gguf MTP/W-Q8_0.gguf", "Q8_0", "W-Q8_0.gguf"},
		{"W-Q4_0.gguf MTP/W-Q8_0-MTP.gguf", "Q8_0", "there is no Q8_0 GGUF; choose one of :Q4_0"},
		{"W-Q4_0.gguf W-Q8_0.imatrix.gguf", "Q8_0", "there is no Q8_0 GGUF; choose one of :Q4_0"},
		{"W-Q4_0.gguf MTP/W-Q8_0-MTP.gguf", "MTP/W-Q8_0-MTP.gguf", "MTP/W-Q8_0-MTP.gguf"},
		// Whole models are named after what they hold, or were made with.
		{"W-MTP-Q4_0.gguf W-MTP-Q8_0.gguf", "Q8_0", "W-MTP-Q8_0.gguf"},
		{"W-Q4_0.gguf W-MTP-Q8_0/W-MTP-Q8_0.gguf", "Q8_0", "W-MTP-Q8_0/W-MTP-Q8_0.gguf"},
		{"MTP/W-Q4_0.gguf MTP/W-Q8_0.gguf", "Q8_0", "MTP/W-Q8_0.gguf"},
		{"W-F16.gguf W-Q4_0.imatrix.gguf W-Q8_0.imatrix.gguf", "Q8_0", "W-Q8_0.imatrix.gguf"},
		{"W-F16.gguf W-Q8_0-imat.gguf", "Q8_0", "W-Q8_0-imat.gguf"},
		{"W-Q8_0.imatrix.gguf", "Q8_0", "W-Q8_0.imatrix.gguf"},
		{"w-mtp-Q4_0.gguf w-mtp-Q8_0.gguf", "Q8_0", "w-mtp-Q8_0.gguf"},
		{"W-Q8_0.gguf W-imatrix-IQ4_XS.gguf", "IQ4_XS", "W-imatrix-IQ4_XS.gguf"},
		{"W-Q8_0.gguf W-imatrix-IQ4_XS.gguf", "", "there are several GGUF models; add one of :Q8_0, :IQ4_XS"},

		{"W.Q8_0.gguf.part1of2 W.Q8_0.gguf.part2of2 W.Q2_K.gguf", "Q8_0", "W.Q8_0.gguf.part1of2 W.Q8_0.gguf.part2of2"},
		{"W.gguf.part1of2 W.gguf.part2of2 V.gguf", "W.gguf.part2of2", "W.gguf.part1of2 W.gguf.part2of2"},
		{"W.gguf-split-a W.gguf-split-b", "", "W.gguf-split-a W.gguf-split-b"},
		{"W.gguf W.gguf.part1of2 W.gguf.part2of2", "", "W.gguf"},
		{"W.gguf.part2of2", "", `the shard "W.gguf.part1of2" is missing; its upload or download may be unfinished`},

		{singleFile + index + first + "," + second, "", "config.json " + singleFile},
		{singleFile + " " + first + index + first + "," + second, "", "config.json " + singleFile},
		{singleFile + " " + first + " " + second + index + first + "," + second, "", "config.json " + singleFile},
		{singleFile + " more.safetensors" + index + "./more.safetensors," + singleFile, "",
			"config.json " + indexFile + " " + singleFile + " more.safetensors"},
	} {
		if got := chosen(c.listing, c.quant); got != c.want {
			t.Errorf("%s with %q:\n got %s\nwant %s", c.listing, c.quant, got, c.want)
		}
	}
}

// The forms are those of huggingface_hub's parse_hf_uri.
func TestURIs(t *testing.T) {
	for text, want := range map[string]Name{
		"hf://org/name":                          {"org/name", "", ""},
		"hf://models/org/name/":                  {"org/name", "", ""},
		"hf://org/name:Q4_K_M":                   {"org/name", "", "Q4_K_M"},
		"hf://org/name@v1/config.json":           {"org/name", "v1", ""},
		"hf://org/name@refs/pr/3/Q8_0/a@1.gguf":  {"org/name", "refs/pr/3", "Q8_0/a@1.gguf"},
		"hf://models/org/name@dev%2Fnext/a.gguf": {"org/name", "dev/next", "a.gguf"},
	} {
		if got, ok := ParseName(text); !ok || got != want {
			t.Errorf("%q gives %#v, %v", text, got, ok)
		}
	}
	for _, text := range []string{
		"hf://", "hf://name", "hf://datasets/org/name", "hf://spaces/org/name", "hf://org/name@",
		"hf://org/name/../a.gguf", "hf://org/name@..%2Fx", "hf://org/name/a.gguf:Q4_0",
	} {
		if got, ok := ParseName(text); ok {
			t.Errorf("%q is read as %#v", text, got)
		}
	}
	got, ok := ParseURI("hf://datasets/org/name@refs/convert/parquet/default/test/0000.parquet")
	if want := (URI{DatasetKind, "org/name", "refs/convert/parquet", "default/test/0000.parquet"}); !ok || got != want {
		t.Errorf("got %#v, %v", got, ok)
	}
}
