"""The files in which a checkpoint keeps its tokens. In a list of tokens, the end token is left out."""

import json
from contextlib import suppress
from pathlib import Path

from plumbing.console import InputError
from plumbing.files import read_json, read_lines

END = "<|endoftext|>"
# vocab.json writes each byte as a visible character: itself if it has one, else one from U+0100 on.
_HIDDEN = [*range(33), *range(127, 161), 173]
_CHARACTER = {byte: chr(256 + _HIDDEN.index(byte) if byte in _HIDDEN else byte) for byte in range(256)}


def tokens_of(vocabulary: dict[str, int], path: Path) -> list[bytes]:
    byte = {character: byte for byte, character in _CHARACTER.items()}
    with suppress(KeyError, TypeError, IndexError):
        names = sorted(vocabulary, key=vocabulary.__getitem__)
        numbered = all(vocabulary[name] == i for i, name in enumerate(names))
        has_every_byte = all(character in vocabulary for character in byte)
        if numbered and has_every_byte and names[-1] == END:
            return [bytes(byte[character] for character in name) for name in names[:-1]]
    raise InputError(f"{path}: damaged, not a GPT-2 vocabulary")


def as_json(tokens: list[bytes]) -> str:
    names = ["".join(_CHARACTER[byte] for byte in token) for token in tokens]
    return json.dumps({name: i for i, name in enumerate([*names, END])})


def read_tokens(folder: Path) -> list[bytes]:
    """From OpenAI's vocab.json and merges.txt, or from tokenizer.json, in which transformers saves both."""
    has_openais = (folder / "vocab.json").exists() and (folder / "merges.txt").exists()
    if has_openais or not (folder / "tokenizer.json").exists():
        path, vocabulary = folder / "merges.txt", read_json(folder / "vocab.json")
        tokens = tokens_of(vocabulary, folder / "vocab.json")
        merged = [line.replace(" ", "") for line in read_lines(path) if line and not line.startswith("#version")]
    else:
        path = folder / "tokenizer.json"
        saved = read_json(path)
        try:
            added = {token["content"]: token["id"] for token in saved.get("added_tokens", [])}
            vocabulary = {END: added.get(END)} | saved["model"]["vocab"]
            merged = ["".join(merge).replace(" ", "") for merge in saved["model"]["merges"]]  # "a b" or ["a", "b"]
        except (KeyError, TypeError):
            raise InputError(f"{path}: damaged, not a GPT-2 tokenizer") from None
        tokens = tokens_of(vocabulary, path)
    # tiktoken merges in the order of the ids, which is right only if the merges agree.
    if [vocabulary.get(token) for token in merged] != list(range(256, len(vocabulary) - 1)):
        raise InputError(f"{path}: damaged, its merges are not those of the vocabulary")
    return tokens
