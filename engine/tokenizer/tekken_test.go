package tokenizer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// tekkenGolden is written by tools/tokenizer_schemes.py.
type tekkenGolden struct {
	Vocab json.RawMessage
	Cases []struct {
		Members  object
		Size     int
		BOS, EOS int32
		Specials []string
		Plain    string
	}
}

// file returns the tekken.json of a case.
func (g tekkenGolden) file(index int) string {
	members := maps.Clone(g.Cases[index].Members)
	members["vocab"] = g.Vocab
	data, _ := json.Marshal(members)
	return string(data)
}

func tekkenFolder(file string) fstest.MapFS { return fstest.MapFS{"tekken.json": {Data: []byte(file)}} }

func TestTekkenGivesMistralsIDs(t *testing.T) {
	golden, texts := readGolden[tekkenGolden](t, "tekken"), readGolden[[]string](t, "texts")
	for index, c := range golden.Cases {
		tokenizer := mustFolder(t, tekkenFolder(golden.file(index)))
		checkDigests(t, tokenizer.EncodePlain, texts, c.Plain)
		for id, text := range c.Specials {
			if ids := mustEncode(t, tokenizer, text); !slices.Equal(ids, []int32{int32(id)}) {
				t.Errorf("%s is %v, want %d", text, ids, id)
			}
		}
		bos, addBOS := tokenizer.BOS()
		stops := tokenizer.StopTokens()
		if bos != c.BOS || !addBOS || !slices.Equal(stops, []int32{c.EOS}) || tokenizer.Size() != c.Size {
			t.Errorf("BOS %d (%t), stops %v, %d tokens", bos, addBOS, stops, tokenizer.Size())
		}
	}
}

func TestTekkenComparesWithItsGGUF(t *testing.T) {
	golden := readGolden[tekkenGolden](t, "tekken")
	var table []struct {
		Bytes []byte `json:"token_bytes"`
	}
	if err := json.Unmarshal(golden.Vocab, &table); err != nil {
		t.Fatal(err)
	}
	tokens := golden.Cases[1].Specials
	types := slices.Repeat([]int64{typeControl}, len(tokens))
	for _, token := range table[:golden.Cases[1].Size-len(tokens)] {
		tokens, types = append(tokens, spellBytes(string(token.Bytes))), append(types, typeNormal)
	}
	wantSameMeanings(t, mustFolder(t, tekkenFolder(golden.file(1))), mustGGUF(t, object{
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "tekken", "tokenizer.ggml.merges": []string{},
		"tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": types, "tokenizer.ggml.bos_token_id": int64(1),
	}))
}

func TestTekkenFaults(t *testing.T) {
	golden := readGolden[tekkenGolden](t, "tekken")
	for _, c := range []struct {
		index          int
		old, new, want string
	}{
		{0, `"vocab":[`, `"vocab":`, "download it again"},
		{0, `"v3"`, `"v11"`, "no special_tokens"},
		{0, `size":600`, `size":6000`, "asks for 6000"},
		{0, `tokens":24`, `tokens":3`, "room for 3"},
		{0, `"pattern"`, `"other"`, "no pattern"},
		{0, `|\\p{N}|`, `|\\p{N}{1,3}+|`, `"{1,3}+"`},
		{0, `"rank":7,`, `"rank":8,`, "entry 7 of its vocab"},
		{0, `"YQ=="`, `"Yg=="`, `repeats the token "b"`},
		{1, `"rank":3,"token_str"`, `"rank":9,"token_str"`, "entry 3 of its special_tokens"},
		{1, `\u003cs\u003e`, `[START]`, `bos_token "<s>" has no id`},
	} {
		_, err := FromFolder(tekkenFolder(strings.Replace(golden.file(c.index), c.old, c.new, 1)))
		wantError(t, c.new, err, "tekken.json", c.want)
	}
}
