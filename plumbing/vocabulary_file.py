"""The files in which a GPT-2 checkpoint keeps its byte-pair vocabulary.

Here "tokens" is a list of bytes in the order of their ids, without the end token. The files write a token as a string,
its "name", with one visible character for each byte.
"""

import json
from contextlib import suppress
from pathlib import Path

from plumbing.console import InputError
from plumbing.files import read_json, read_lines

END = "<|endoftext|>"
BYTES = 256  # the first tokens are the single bytes. Each later one is a merge of two earlier ones

# A byte is written as its Latin-1 character. Those that would be invisible take the characters from U+0100 on.
_INVISIBLE = [*range(33), *range(127, 161), 173]
_CHARACTER = {byte: chr(byte) for byte in range(BYTES)}
_CHARACTER |= {byte: chr(code) for code, byte in enumerate(_INVISIBLE, 0x100)}
_BYTE = {character: byte for byte, character in _CHARACTER.items()}


def tokens_of(vocabulary: dict[str, int], path: Path) -> list[bytes]:
    """The tokens of a {name: id} that was read from `path`."""
    with suppress(KeyError, TypeError):
        name_of = {number: name for name, number in vocabulary.items()}
        names = [name_of[number] for number in range(len(vocabulary))]  # so no id is missing
        has_every_byte = set(_BYTE) <= set(names)
        if has_every_byte and names[-1] == END:
            return [bytes(_BYTE[character] for character in name) for name in names[:-1]]
    raise InputError(f"{path}: damaged, not a GPT-2 vocabulary")


def as_json(tokens: list[bytes]) -> str:
    """The text of a vocab.json."""
    names = ["".join(_CHARACTER[byte] for byte in token) for token in tokens]
    return json.dumps({name: number for number, name in enumerate([*names, END])})


def read_tokens(folder: Path) -> list[bytes]:
    """The tokens of OpenAI's vocab.json and merges.txt, or else of tokenizer.json, in which transformers saves both."""
    vocab_json, merges_txt, path = folder / "vocab.json", folder / "merges.txt", folder / "tokenizer.json"
    has_openai_files = vocab_json.exists() and merges_txt.exists()
    if has_openai_files or not path.exists():
        path = merges_txt
        vocabulary = read_json(vocab_json)
        tokens = tokens_of(vocabulary, vocab_json)
        merges = [line for line in read_lines(path) if line and not line.startswith("#version")]
    else:
        saved = read_json(path)
        try:
            added = {token["content"]: token["id"] for token in saved.get("added_tokens", [])}
            vocabulary = {END: added.get(END)} | saved["model"]["vocab"]
            merges = ["".join(merge) for merge in saved["model"]["merges"]]  # each is "a b" or ["a", "b"]
        except (KeyError, TypeError):
            raise InputError(f"{path}: damaged, not a GPT-2 tokenizer") from None
        tokens = tokens_of(vocabulary, path)

    # tiktoken merges in the order of the ids, which is right only if the list of merges has that order too.
    merged_ids = [vocabulary.get(merge.replace(" ", "")) for merge in merges]
    if merged_ids != list(range(BYTES, len(tokens))):
        raise InputError(f"{path}: damaged, its merges are not those of the vocabulary")
    return tokens
