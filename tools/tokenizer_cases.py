"""The texts and tokenizer settings that tokenizer_goldens.py tries."""

import random
from typing import Any

Json = dict[str, Any]
SEPARATOR = "<separator>"

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def cased(restriction: str, ending: str) -> str:
    upper = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}" + restriction + "]"
    lower = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}" + restriction + "]"
    return f"{LEAD}{upper}*{lower}+{ending}|{LEAD}{upper}+{lower}*{ending}"


def alternatives(*parts: str) -> list[str]:
    return ["|".join(parts)]


FAMILY_PATTERNS = {
    "llama3": alternatives(CONTRACTIONS, LEAD + r"\p{L}+", r"\p{N}{1,3}", SYMBOLS + r"[\r\n]*", SPACES),
    "qwen2": alternatives(CONTRACTIONS, LEAD + r"\p{L}+", r"\p{N}", SYMBOLS + r"[\r\n]*", SPACES),
    "qwen35": alternatives(CONTRACTIONS, LEAD + r"[\p{L}\p{M}]+", r"\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", SPACES),
    "gpt-4o": alternatives(cased("", CONTRACTIONS + "?"), r"\p{N}{1,3}", SYMBOLS + r"[\r\n/]*", SPACES),
    "tekken": alternatives(cased("", ""), r"\p{N}", SYMBOLS + r"[\r\n/]*", SPACES),
    "kimi-k2": alternatives(
        r"[\p{Han}]+", cased(r"&&[^\p{Han}]", CONTRACTIONS + "?"), r"\p{N}{1,3}", SYMBOLS + r"[\r\n]*", SPACES
    ),
    "deepseek-v3": [r"\p{N}{1,3}", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+", *alternatives(
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+""", r"[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+",
        r" ?[\p{P}\p{S}]+[\r\n]*", SPACES,
    )],
    "possessive": alternatives(
        "'(?i:[sdmt]|ll|ve|re)", LEAD + r"+\p{L}++", r"\p{N}{1,3}+", SYMBOLS + r"+[\r\n]*+", r"\s++$|\s"
    ),
    "bloom": [r" ?[^(\s|[.,!?…。，、।۔،])]+"],
    "digits from the right": [r"\d{1,3}(?=(?:\d{3})*\b)"],
    "empty matches": [r"(?=(\d{3})+(?!\d))", r"e*"],
    "word classes": [r"\w+|[^\w\s]+", r"^\W|\P{Lu}\D$|\x{1F642}|(?:ab){2}?c|l{,2}o"],
}

# Values of tokenizer.ggml.pre: one for each behaviour that llama.cpp's build 9222 has, then a few aliases.
GGUF_NAMES = """
    llama-bpe dbrx qwen2 qwen35 gpt-2 smollm deepseek-v3 deepseek-llm deepseek-coder gpt-4o tekken
    bailingmoe seed-coder exaone-moe falcon bloom viking default
    chatglm-bpe olmo refact command-r minimax-m2 hunyuan stablelm2
""".split()
# llama.cpp splits these as the models do on ASCII only, and the next not even there. The library decides instead.
GGUF_APPROXIMATED = ["gpt-4o", "minimax-m2", "tekken"]
GGUF_CASE_BLIND = ["kimi-k2", "tiny_aya"]
FAMILY_PATTERNS["tiny_aya"] = FAMILY_PATTERNS["digits from the right"] + FAMILY_PATTERNS["gpt-4o"]
FAMILY_PATTERNS["minimax-m2"] = FAMILY_PATTERNS["gpt-4o"]


def added(content: str, *flags: str) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"content": content} | {name: name in flags for name in names}


SHARED_ADDED = [
    added(SEPARATOR), added("<think>"), added("<think>>>"), added("[left]", "lstrip"), added("[right]", "rstrip"),
    added("[both]", "lstrip", "rstrip"), added("alone", "single_word"), added("ﬁancé!", "normalized"),
]
BYTE_ADDED = [added("<|im_start|>", "special"), added("<|im_end|>", "special"), *SHARED_ADDED]
PIECE_ADDED = [*(added(text, "special") for text in ["<unk>", "<s>", "</s>", "<|endoftext|>"]), *SHARED_ADDED]

COMMON = [
    "the of and in The THE camelCase HTTPServer hello lo abab c e ee x I unreachable".split(),
    "'s 'S 't 're 'RE 'Ve 'm 'll 'lL 'd 'ſ ' ’s".split(),
    "0 1 7 12 345 2025 1234567 3.14 ² ½ ٣٤ １２ Ⅷ 〇".split(),
    [" ", " ", " ", " ", "  ", "    ", "\n", "\n\n", "\r\n", "\r", "\t", " \n "],
    [" ", " ", "\u00a0", "\u3000", "\u2003", "\u2028", "\x85", "\x0b", "\x1c", "\u200b", "\u200d", "\ufeff", "▁"],
    [*"!\"#$%&()*+,-./:;<=>?@[\\]^_`{|}~", "...", "//", "…", "。", "，", "—", "«", "€", "→"],
    "é e\u0301 É ñ ß İ ǅ ʰ Привет мир Σς नमस्ते ภาษา مرحبا ﬁ Ａｂ Å \u0323 \u0301".split(),
    "東京 図書館 々 のは コーヒー ｶﾞ 한국 \u1112\u1161\u11ab 𠮷 🙂 👩‍💻 🇯🇵".split(),
]
MARKERS = [token["content"] for token in BYTE_ADDED + PIECE_ADDED if token["content"] != SEPARATOR]
MARKERS += ["fiance\u0301!", "ﬁance\u0301!", "<|im_", "\x04", "\x00"]
# Any character at all; then marks, Hangul letters, and blocks of Unicode 16.
BLOCKS = [(0x80, 0x3400), (0xA000, 0xAC80), (0xF900, 0x1FB00), (0x300, 0x370), (0x1100, 0x1200), (0x1DC0, 0x1E00),
          (0x10D40, 0x10D90), (0x2EBF0, 0x2EC00), (0x2E30, 0x2E60)]


def random_text(generator: random.Random, rare: bool) -> str:
    """Join fragments of many kinds. Only a rare text has added tokens and arbitrary characters."""
    ascii_only = generator.random() < 0.2
    parts = []
    for _ in range(generator.randint(1, 40)):
        roll = generator.random() if rare else 1
        if roll < 0.05:
            parts.append(generator.choice(MARKERS))
        elif roll < 0.10:
            parts.append(chr(generator.randrange(*generator.choice(BLOCKS))))
        else:
            parts.append(generator.choice(generator.choice(COMMON)))
    return "".join(part for part in parts if part.isascii() or not ascii_only)


def sequence(*steps: Json) -> Json:
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": list(steps)}}


def normalise(*steps: Json) -> Json:
    return {"normalizer": {"type": "Sequence", "normalizers": list(steps)}}


def byte_level(use_regex: bool = False, add_prefix_space: bool = False) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}


def split(pattern: Json, behaviour: str = "Isolated", invert: bool = False) -> Json:
    return {"type": "Split", "pattern": pattern, "behavior": behaviour, "invert": invert}


def isolate(patterns: list[str]) -> Json:
    return sequence(*(split({"Regex": pattern}) for pattern in patterns), byte_level())


def byte_cases() -> dict[str, Json]:
    repeats = ("minimax-m2", "tiny_aya")
    cases = {name: isolate(patterns) for name, patterns in FAMILY_PATTERNS.items() if name not in repeats}
    cases["llama3"] |= {"model": {"ignore_merges": True}}
    cases["qwen2"] |= {"normalizer": {"type": "NFC"}}
    cases["gpt2"] = {"pre_tokenizer": byte_level(use_regex=True)}
    cases["prefix space"] = sequence(split({"String": "\n"}), byte_level(use_regex=True, add_prefix_space=True))
    cases["smollm"] = sequence({"type": "Digits", "individual_digits": True}, byte_level(use_regex=True))
    cases["falcon"] = sequence(
        {"type": "Punctuation", "behavior": "Contiguous"}, byte_level(use_regex=True),
        {"type": "Digits", "individual_digits": False}, split({"Regex": "[0-9][0-9][0-9]"}),
    )
    cases["punctuation"] = sequence({"type": "Punctuation", "behavior": "Isolated"}, byte_level())
    for behaviour in ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]:
        for invert in [False, True]:
            step = split({"Regex": r"\s|\p{N}"}, behaviour, invert)
            cases[behaviour + " inverted" * invert] = sequence(step, byte_level())
    for form in ["NFC", "NFD", "NFKC", "NFKD"]:
        cases[form] = {"normalizer": {"type": form}}
    cases["rewriting"] = normalise(
        {"type": "Strip", "strip_left": True, "strip_right": True},
        {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}, {"type": "Lowercase"},
    )
    return cases


def piece_cases() -> dict[str, Json]:
    mark_spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    legacy = normalise({"type": "Prepend", "prepend": "▁"}, mark_spaces)
    cases = {
        "legacy": legacy,
        "no prefix": normalise(mark_spaces) | {"pre_tokenizer": split({"String": " "}, "MergedWithPrevious")},
        "fused unknowns": legacy | {"model": {"byte_fallback": False}},
        "single unknowns": legacy | {"model": {"byte_fallback": False, "fuse_unk": False}},
        "no unknown": legacy | {"model": {"byte_fallback": False, "unk_token": None}},
        "whole pieces": legacy | {"model": {"ignore_merges": True}},
    }
    metaspace = {"type": "Metaspace", "replacement": "▁"}
    for scheme in ["always", "first", "never"]:
        for cut in [False, True]:
            step = metaspace | {"prepend_scheme": scheme, "split": cut}
            cases[f"metaspace {scheme}" + " split" * cut] = {"normalizer": None, "pre_tokenizer": step}
    first = metaspace | {"prepend_scheme": "first", "split": False}
    cases["metaspace of old"] = {"normalizer": None, "pre_tokenizer": metaspace | {"add_prefix_space": True}}
    digits = {"type": "Digits", "individual_digits": True}
    cases["metaspace after digits"] = {"normalizer": None} | sequence(digits, first)
    cases["metaspace after strip"] = normalise({"type": "Strip", "strip_left": True, "strip_right": False})
    cases["metaspace after strip"] |= {"pre_tokenizer": first}
    return cases
