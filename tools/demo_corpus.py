"""The demo model's training text and tokenizer."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from random import Random

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from demo_code import generated_code
from demo_problems import training_problems
from demo_prose import Writer

ROOT = Path(__file__).resolve().parent.parent
END_OF_TEXT, TURN_START, TURN_END = "<|endoftext|>", "<|im_start|>", "<|im_end|>"
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
# Qwen2's way of splitting text, which makes each digit a token and which GGUF readers know by name.
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, capture_output=True, encoding="utf-8").stdout


class Corpus:
    """Generated text, mixed with the code and comments of this repository at one revision."""

    def __init__(self, revision: str, random: Random) -> None:
        self.random = random
        self.problems = training_problems(random)
        self.pieces: dict[str, list[str]] = {".go": [], ".py": []}
        self.sentences: list[str] = []
        for path in git("ls-tree", "-r", "--name-only", revision).splitlines():
            suffix = Path(path).suffix
            if suffix not in self.pieces or path.startswith("tools/demo_"):
                continue
            source = git("show", f"{revision}:{path}")
            self.pieces[suffix] += [p + "\n" for p in re.split(r"\n\n+(?=\S)", source) if 80 < len(p) < 2000]
            for comment in re.findall(r"(?:^\s*// .*\n)+", source, re.MULTILINE):
                text = " ".join(comment.replace("//", " ").split())
                self.sentences += [s for s in re.split(r"(?<=\.) ", text) if re.fullmatch(r"[A-Z].{20,300}\.", s)]

    def paragraph(self, writer: Writer, least: int, most: int) -> str:
        return " ".join(
            self.random.choice(self.sentences) if self.random.random() < 0.1 else writer.sentence()
            for _ in range(self.random.randint(least, most))
        )

    def chat(self) -> str:
        writer = Writer(self.random)
        turns = [("system", writer.sentence("summary"))] if self.random.random() < 0.2 else []
        for _ in range(self.random.randint(1, 2)):
            if self.random.random() < 0.2:
                question, reply = next(self.problems)
            else:
                question, reply = writer.sentence("question"), self.paragraph(writer, 1, 3)
            turns += [("user", question), ("assistant", reply)]
        return "".join(f"{TURN_START}{role}\n{content}{TURN_END}\n" for role, content in turns)

    def documents(self) -> Iterator[str]:
        # The repository's text is scarce: a larger share would be learnt by heart.
        sources = [
            (50, lambda: "\n\n".join(next(self.problems))),
            (17, lambda: generated_code(self.random)),
            (9, lambda: self.random.choice(self.pieces[".go"])),
            (2, lambda: self.random.choice(self.pieces[".py"])),
            (16, lambda: self.paragraph(Writer(self.random), 3, 12)),
            (6, self.chat),
        ]
        weights = [weight for weight, _ in sources]
        while True:
            yield self.random.choices(sources, weights)[0][1]()


def train_tokenizer(documents: list[str], size: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([
        pre_tokenizers.Split(Regex(SPLIT), "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size - 3, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(documents, trainer)
    tokenizer.add_special_tokens([END_OF_TEXT, TURN_START, TURN_END])
    return tokenizer
