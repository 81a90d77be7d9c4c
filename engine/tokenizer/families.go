package tokenizer

import (
	"slices"
	"strings"
)

// Parts that the families' split patterns share.
const (
	contractions = `(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])`
	lead         = `[^\r\n\p{L}\p{N}]?`
	symbols      = ` ?[^\s\p{L}\p{N}]+`
	spaces       = `\s*[\r\n]+|\s+(?!\S)|\s+`
	upper        = `\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}`
	lower        = `\p{Ll}\p{Lm}\p{Lo}\p{M}`
	notHan       = `&&[^\p{Han}]`

	gpt2Pattern  = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+|` + symbols + `|\s+(?!\S)`
	bloomPattern = ` ?[^(\s|.,!?…。，、।۔،)]+`
	hanAndKana   = `[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+`
	deepSeekCJK  = `[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+`

	// The cased letters of the Unicode version that DeepSeek's first tokenizer was built with.
	deepSeekLetters = `A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF` +
		`\u0370-\u0373\u0376\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1\u03A3-\u03F5\u03F7-\u0481` +
		`\u048A-\u052F\u0531-\u0556\u10A0-\u10C5\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA\u1CBD-\u1CBF\u1D00-\u1D2B` +
		`\u1D6B-\u1D77\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D\u1F20-\u1F45\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B` +
		`\u1F5D\u1F5F-\u1F7D\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE\u1FC2-\u1FC4\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB` +
		`\u1FE0-\u1FEC\u1FF2-\u1FF4\u1FF6-\u1FFC\u2102\u2107\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128` +
		`\u212A-\u212D\u212F-\u2134\u2139\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4` +
		`\u2CEB-\u2CEE\u2CF2\u2CF3\uA640-\uA66D\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E\uAB70-\uABBF` +
		`\uFB00-\uFB06\uFB13-\uFB17\uFF21-\uFF3A\uFF41-\uFF5A\x{10400}-\x{1044F}\x{104B0}-\x{104D3}` +
		`\x{104D8}-\x{104FB}\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}`
)

// family is what a value of tokenizer.ggml.pre stands for. Each pattern cuts the pieces that the one before left.
type family struct {
	names      string // separated by spaces
	patterns   []string
	wholeWords bool
	addBOS     bool // unless tokenizer.ggml.add_bos_token says otherwise
}

// wordPattern is the pattern of GPT-4 and its many descendants, which differ in how they group digits.
func wordPattern(digits string) string {
	return contractions + `|` + lead + `\p{L}+|` + digits + `|` + symbols + `[\r\n]*|` + spaces
}

// casedWords matches a word, ending it where lower case turns to upper.
func casedWords(restriction, ending string) string {
	high, low := `[`+upper+restriction+`]`, `[`+lower+restriction+`]`
	return lead + high + `*` + low + `+` + ending + `|` + lead + high + `+` + low + `*` + ending
}

var (
	o200kPattern  = casedWords("", contractions+`?`) + `|\p{N}{1,3}|` + symbols + `[\r\n/]*|` + spaces
	qwen35Pattern = contractions + `|` + lead + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|` + spaces
	kimiPattern   = `\p{Han}+|` + casedWords(notHan, contractions+`?`) + `|\p{N}{1,3}|` + symbols + `[\r\n]*|` + spaces
)

// families follows llama.cpp's table. Where its pattern engine only approximates the model's own rule, in ways that
// change between releases, the model's rule is kept: letter case in gpt-4o, tekken, kimi-k2 and tiny_aya, and the
// tilde and spaces outside ASCII in DeepSeek's.
var families = []family{
	{names: "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2",
		patterns: []string{wordPattern(`\p{N}{1,3}`)}, wholeWords: true, addBOS: true},
	{names: "dbrx smaug-bpe chatglm-bpe", patterns: []string{wordPattern(`\p{N}{1,3}`)}},
	{names: "glm4 glm5", patterns: []string{wordPattern(`\p{N}{1,3}`)}, wholeWords: true},
	{names: "qwen2 deepseek-r1-qwen kormo megrez stablelm2 hunyuan solar-open grok-2",
		patterns: []string{wordPattern(`\p{N}`)}},
	{names: "qwen35", patterns: []string{qwen35Pattern}},
	{names: "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat a.x-4.0 mellum exaone4",
		patterns: []string{gpt2Pattern}},
	{names: "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2",
		patterns: []string{`\p{N}`, gpt2Pattern}},
	{names: "deepseek-v3 hunyuan-dense joyai-llm hy_v4", patterns: []string{`\p{N}{1,3}`, hanAndKana,
		`[!-/:-@\[-\x60{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|` + spaces}},
	{names: "deepseek-llm", patterns: []string{`[\r\n]`, `\s?[` + deepSeekLetters + `]+`,
		`\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3000-\u3002]+`, `\s+$`, deepSeekCJK, `\p{N}+`}},
	{names: "deepseek-coder", patterns: []string{`[\r\n]`, `\s?\p{L}+`, `\s?\p{P}+`, deepSeekCJK, `\p{N}`}},
	{names: "gpt-4o llama4 kanana2 minimax-m2", patterns: []string{o200kPattern}},
	{names: "tiny_aya cohere2moe", patterns: []string{`\d{1,3}(?=(?:\d{3})*\b)`, o200kPattern}},
	{names: "tekken pixtral", patterns: []string{casedWords("", "") + `|\p{N}|` + symbols + `[\r\n/]*|` + spaces},
		wholeWords: true, addBOS: true},
	{names: "kimi-k2", patterns: []string{kimiPattern}},
	{names: "bailingmoe bailingmoe2 llada-moe", patterns: []string{
		contractions + `|` + lead + `\p{L}+|\p{N}|` + symbols + `[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+`}},
	{names: "seed-coder", patterns: []string{contractions + `|` + lead + `\p{L}+|\p{N}|` + symbols + `|` + spaces}},
	{names: "exaone-moe", patterns: []string{contractions + `|` + lead + `\p{L}\p{M}*(?: ?\p{L}\p{M}*)*|\p{N}|` +
		symbols + `[\r\n/]?|\s*[\r\n]|\s+(?!\S)|\s+`}},
	{names: "minicpm5", patterns: []string{`\p{N}{1,3}`, wordPattern(`\p{N}+`)}, wholeWords: true},
	{names: "laguna", patterns: []string{`[^\n]+|\n+`, wordPattern(`\p{N}`)}},
	{names: "falcon", patterns: []string{`[\p{P}$+<=>^~|\x60]+`, gpt2Pattern, `[0-9]{3}`}},
	{names: "bloom poro-chat gpt3-finnish", patterns: []string{bloomPattern}},
	{names: "viking", patterns: []string{bloomPattern, `\p{N}`}},
	{names: "default", patterns: []string{`[\p{P}$+<=>^~|]+`, gpt2Pattern, `\p{N}+`, `[0-9]{3}`}},
}

func findFamily(name string) (family, bool) {
	for _, candidate := range families {
		if slices.Contains(strings.Fields(candidate.names), name) {
			return candidate, true
		}
	}
	return family{}, false
}

func (f family) stages() (stages []stage, err error) {
	for _, pattern := range f.patterns {
		find, err := findPattern(pattern)
		if err != nil {
			return nil, err
		}
		stages = append(stages, split(find, isolated, false))
	}
	return stages, nil
}
