"""Looking inside: for each token of a sentence, what the switch did and where the model looked."""

import codecs
import html
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from tiktoken import Encoding

import hardware
from console import printable
from data import collate
from run import Run
from tables import Record, clean

_CANDIDATES = 3
_END = "<|endoftext|>"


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
        text = ""
        for copied, steps in groupby(self.steps[:-1], key=lambda step: step.share > 0.5):
            phrase = "".join(step.token for step in steps)
            if copied:
                phrase = f" [{phrase[1:]}]" if phrase.startswith(" ") else f"[{phrase}]"
            text += phrase
        return printable(text.strip())

    def _repr_html_(self) -> str:
        """How a notebook shows a trace. In a frame of its own, Jupyter does not take the arrow keys from it."""
        document = _document(_section(self, "trace-0"))
        lines = 1 + len(self.sentence) // 50  # of the sentence, roughly. What does not fit can be scrolled to
        height = 40 * lines + max(30 * len(set(self.fields)), 230) + 90
        frame = f'title="A trace" sandbox="allow-scripts" style="width: 100%; height: {height}px; border: 0"'
        fallback = _escaped(self.marked())  # for where frames are removed, as in a notebook not yet run or trusted
        return f'<iframe {frame} srcdoc="{html.escape(document)}">{fallback}</iframe>'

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
        example = example._replace(sentence=[*ids, run.tokenizer.eot_token], alignment=[-1] * (len(ids) + 1))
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


# Each token is a radio button, which gives it the arrow keys, and pointing at one checks it.
# The checked token t sets the CSS variables that light the table's cells and show panel t.
_POINT = """const button = event.target.closest('label')?.control;
if (button) { button.checked = true; if (document.hasFocus()) button.focus({preventScroll: true}) }"""
_CSS = """
:root { color-scheme: light dark; background: Canvas; font: 15px/1.5 system-ui, sans-serif; padding: 0 .5em }
section { max-width: 60em; margin: 1em 0 2em; overflow-wrap: anywhere }
.sentence { font-size: 1.35em; line-height: 2 }
label { position: relative; padding: .15em .05em; cursor: pointer }
input { position: absolute; left: 0; width: 1px; margin: 0; opacity: 0; pointer-events: none }
.token { background: color-mix(in srgb, #e69f0066 var(--share), #56b4e944) }
.copied { border-bottom: 3px solid #e69f00 }
label:has(:checked) { outline: 1px solid; z-index: 1 }
label:has(:focus-visible) { outline: 3px solid }
.key { font-size: .85em; margin: .3em 0 1em }
.below { display: flex; flex-wrap: wrap; gap: 1em 2em; align-items: start }
.below > * { flex: 1 1 20em; margin: 0 }
.row { display: grid; grid-template-columns: 1fr 2fr; gap: 1em; padding: .2em; border-top: 1px solid #8886 }
.row span { white-space: pre-wrap; background: rgb(0 158 115 / calc(.7 * var(--weight))) }
.panels { min-height: 13em }
.sides { display: grid; grid-template-columns: 1fr 1fr; gap: 1em; margin-top: .6em }
.bar { margin-top: 2px; padding: 0 .3em; background: linear-gradient(90deg, var(--side) var(--p), #8882 0) }
.bar span { float: right }
"""
_KEY = """<div class="key">Point at a token, or Tab to the sentence and use the arrow keys.
<span class="token copied" style="--share: 100%">Copied</span> or
<span class="token" style="--share: 0%">generated</span>. Green is its attention over the table.</div>"""


def page(traces: Sequence[Trace]) -> str:
    """One HTML page that needs no other file: each sentence over its table."""
    sections = "\n".join(_section(trace, f"trace-{i}") for i, trace in enumerate(traces))
    return _document(f"<h1>Where each word came from</h1>\n{sections}")


def _document(body: str) -> str:
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Where each word came from</title><link rel="icon" href="data:,">
<style>{_CSS}</style></head>
<body onpointermove="{_POINT}">
{body}
</body></html>
"""


def _section(trace: Trace, name: str) -> str:
    rules, sentence, panels = "", "", ""
    for t, step in enumerate(trace.steps):
        weights = "".join(f"--a{i}: {a:.2f}; " for i, a in enumerate(step.attention) if a >= 0.01)
        rules += f".{name}:has(.t{t} :checked) {{ {weights}--panel{t}: block }}\n"
        space = " " if step.token.startswith((" ", _END)) else ""
        kind = "token copied" if step.share > 0.5 else "token"
        checked = " checked" if t == 0 else ""
        sentence += f'{space}<label class="{kind} t{t}" style="--share: {step.share:.0%}">'
        sentence += f'<input type="radio" name="{name}"{checked}>{_token(step.token)}</label>'
        panels += f'<div class="panel" style="display: var(--panel{t}, none)">{_panel(trace, step)}</div>\n'
    rows = ""
    for field, places in groupby(range(len(trace.table)), key=trace.fields.__getitem__):
        cells = "".join(f'<span style="--weight: var(--a{i}, 0)">{_escaped(trace.table[i])}</span>' for i in places)
        rows += f'<div class="row"><b>{_escaped(field)}</b><div>{cells}</div></div>\n'
    return f"""<style>{rules}</style>
<section class="{name}">
<div class="sentence" role="radiogroup" aria-label="The sentence's tokens">{sentence}</div>{_KEY}
<div class="below"><div>{rows}</div><div class="panels" aria-live="polite">{panels}</div></div></section>"""


def _panel(trace: Trace, step: Step) -> str:
    def side(title: str, colour: str, candidates: list[tuple[str, float]]) -> str:
        bars = [f'<div class="bar" style="--p: {p:.0%}"><span>{p:.2f}</span>{_token(w)}</div>' for w, p in candidates]
        return f'<div style="--side: {colour}">{title}{"".join(bars) or "<div>nothing</div>"}</div>'

    looks = "nowhere"
    if step.from_table:
        place = step.attention.index(max(step.attention))
        looks = f"at {_escaped(trace.fields[place])}: {_token(trace.table[place])} ({step.attention[place]:.2f})"
    return f"""<b>{_token(step.token)}</b> has probability {step.probability:.2f}<br>
p_copy <b>{step.p_copy:.2f}</b>: the gate, set before a token is chosen<br>
share <b>{step.share:.2f}</b>: the copied part of its probability<br>It looks {looks}
<div class="sides">{side("The table offers", "#e69f0088", step.from_table)}
{side("The generator offers", "#56b4e988", step.from_vocabulary)}</div>"""


def _token(token: str) -> str:
    """A token by itself. One that is only a space, or a part of a character, shows as a dot."""
    if token == _END:
        return "<i>end</i>"
    return _escaped(token.strip(" ")) or "·"


def _escaped(text: str) -> str:
    return html.escape(printable(text))
