"""Looking inside: for each token of a sentence, what the switch did and where the model looked."""

import codecs
from dataclasses import dataclass

import torch
from tiktoken import Encoding

import hardware
from console import printable
from data import collate
from run import Run
from tables import Record, clean

_CANDIDATES = 3


@dataclass(frozen=True)
class Step:
    """One token. `p_copy` is the gate, set before a word is chosen; `share` is about the chosen word."""

    token: str
    probability: float  # P(w)
    p_copy: float
    share: float  # p_copy Σ a_ti / P(w): the part of P(w) that came from the table
    word_attention: list[float]  # over the table's tokens
    field_attention: list[float]
    attention: list[float]  # a_t
    from_table: list[tuple[str, float]]  # the pointer's best candidates
    from_vocabulary: list[tuple[str, float]]  # the generator's


@dataclass(frozen=True)
class Trace:
    sentence: str
    table: list[str]  # the values' tokens, as the model reads them
    fields: list[str]  # the attribute of each
    steps: list[Step]  # the last is the end token

    def marked(self) -> str:
        """The sentence, with [brackets] around the words that were mostly copied."""
        text, inside = "", False
        for step in self.steps[:-1]:
            copied, space = step.share > 0.5, " " * step.token.startswith(" ")
            text += "]" * (inside and not copied) + space + "[" * (copied and not inside) + step.token[len(space) :]
            inside = copied
        return printable(text.strip() + "]" * inside)

    def __str__(self) -> str:
        lines = [self.marked(), f"  {'token':16}p_copy  share  {'looks at':36}{'table offers':24}generator offers"]
        for step in self.steps:
            looks = offer = "-"
            if step.from_table:
                place = step.attention.index(max(step.attention))
                looks = f"{self.fields[place]}: {self.table[place].strip()} {step.attention[place]:.2f}"
                offer = "{!r} {:.2f}".format(*step.from_table[0])
            generated = "{!r} {:.2f}".format(*step.from_vocabulary[0])
            row = f"  {step.token!r:15} {step.p_copy:6.2f} {step.share:6.2f}  {looks:35} {offer:23} {generated}"
            lines.append(printable(row))
        return "\n".join(lines)


def labels(ids: list[int], tokenizer: Encoding) -> list[str]:
    """Text for each token. A character that spans several tokens goes to the one that completes it."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return [decoder.decode(piece) for piece in tokenizer.decode_tokens_bytes(ids)]


def trace(run: Run, table: Record, sentence: str | None = None, force: float | None = None) -> Trace:
    """Trace the model's own sentence for a table, or a sentence of yours. `force` sets p_copy by hand."""
    example = run.encode(clean(table, "the table"), run.style.text(sentence or ""))
    if sentence is None:
        (ids,) = run.decode([example], force)
        example = example._replace(sentence=[*ids, run.tokenizer.eot_token], source=[-1] * (len(ids) + 1))
    batch = collate([example]).to(run.device)
    with torch.no_grad(), hardware.mixed_precision(run.device):
        output = run.model.eval()(batch, force)
    words = batch.targets[..., None]
    probability = output.log_p(words)[0, :, 0].exp()  # (T,)
    p_copy, p_table = output.p_copy[0], output.p_table[0]
    copied = p_copy * p_table.gather(-1, words[0])[:, 0]

    def shown(text: str) -> str:
        return text.lower() if run.style.recased else text

    def best(distribution: torch.Tensor) -> list[tuple[str, float]]:
        top, ids = (x.tolist() for x in distribution.topk(_CANDIDATES))
        pieces = [piece.decode(errors="backslashreplace") for piece in run.tokenizer.decode_tokens_bytes(ids)]
        return [(shown(piece), p) for piece, p in zip(pieces, top, strict=True) if p > 0]

    S = len(example.table)
    steps = [
        Step(
            token=shown(token),
            probability=probability[t].item(),
            p_copy=p_copy[t].item(),
            share=(copied[t] / probability[t]).nan_to_num().clamp(max=1).item(),
            word_attention=output.word_attention[0, t, :S].tolist(),
            field_attention=output.field_attention[0, t, :S].tolist(),
            attention=output.attention[0, t, :S].tolist(),
            from_table=best(p_table[t]) if S else [],
            from_vocabulary=best(output.log_p_vocab[0, t].exp()),
        )
        for t, token in enumerate(labels(example.sentence, run.tokenizer))
    ]
    fields = [run.tokenizer.decode(name).strip() for name in example.field]
    return Trace(run.text(example.sentence[:-1]), [*map(shown, labels(example.table, run.tokenizer))], fields, steps)
