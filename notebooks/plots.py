"""The course's pictures. Colours are from Okabe and Ito's palette, which colour-blind readers can tell apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from console import printable
from explain import Trace

COPY, GENERATE = "#E69F00", "#56B4E9"
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
_PALE = ["#F3CF80", "#ABDAF4", "#80CFB9", "#F8F2A1", "#E6BCD3", "#EAAF80", "#CCCCCC", "#80B9D9"]
_SOURCE = LinearSegmentedColormap.from_list("source", [GENERATE, "white", COPY])
_PLAIN: dict[str, Any] = {"parse_math": False}  # a "$" in a table is not the start of a formula
_LINE = 95  # characters in a line of tokens


def _label(token: str) -> str:
    """A dot marks a token that continues a word, and "…" a part of a character."""
    if token == "<|endoftext|>":
        return "<end>"
    return printable(token[1:] if token.startswith(" ") else f"·{token}" if token else "…")


def _figure(width: float, height: float) -> Figure:
    return plt.figure(figsize=(width, height), dpi=80, layout="constrained")


def _done(figure: Figure) -> Figure:
    plt.close(figure)  # or a notebook would show it twice
    return figure


def tokens(texts: Sequence[str], groups: Sequence[str], key: Sequence[str], title: str = "") -> Figure:
    """Tokens in boxes, coloured by their group. A group that is not in `key` is white."""
    places, x, y = [], 0.0, 0
    for label in map(_label, texts):
        if x + len(label) > _LINE:
            x, y = 0, y + 1
        places.append((x, y, label))
        x += len(label) + 1.6
    figure = _figure(10, 0.38 * (y + 1) + 0.95)
    ax = figure.subplots()
    colours = {name: _PALE[i % len(_PALE)] for i, name in enumerate(key)}
    for (x, row, label), group in zip(places, groups, strict=True):
        box = {"facecolor": colours.get(group, "white"), "edgecolor": "#999999", "boxstyle": "square,pad=0.25"}
        ax.text(x, row, label, family="monospace", size=11, va="center", bbox=box, **_PLAIN)
    ax.set(xlim=(-1, _LINE + 8), ylim=(y + 0.5, -0.5), title=title)
    ax.axis("off")
    entries = colours | {group: "white" for group in groups if group not in colours}
    patches = [Patch(facecolor=colour, edgecolor="#999999", label=printable(name)) for name, colour in entries.items()]
    for text in figure.legend(handles=patches, loc="outside lower center", ncols=8, frameon=False).get_texts():
        text.set(**_PLAIN)
    return _done(figure)


def _heat(ax: Axes, values: Any, rows: Sequence[str], columns: Sequence[str]) -> Any:
    image = ax.imshow(np.asarray(values, dtype=float), cmap="Greys", vmin=0, vmax=1, aspect="auto")
    ax.set_yticks(range(len(rows)), rows, size=9, **_PLAIN)
    ax.set_xticks(range(len(columns)), columns, rotation=90, size=9, **_PLAIN)
    return image


def matrix(values: Any, rows: Sequence[str], columns: Sequence[str], key: str, **axes: str) -> Figure:
    """Numbers from 0 to 1 between two lists of tokens. `key` says what they are."""
    figure = _figure(2.6 + 0.24 * len(columns), 1.7 + 0.2 * len(rows))
    ax = figure.subplots()
    figure.colorbar(_heat(ax, values, [*map(_label, rows)], [*map(_label, columns)]), label=key)
    ax.set(**axes)
    return _done(figure)


def _table_rows(trace: Trace) -> list[str]:
    first = [i == 0 or name != trace.fields[i - 1] for i, name in enumerate(trace.fields)]
    return [
        f"{printable(name)}:  " * new + _label(t) for name, new, t in zip(trace.fields, first, trace.table, strict=True)
    ]


def attentions(trace: Trace, steps: int = 14) -> Figure:
    """Word, field and dual attention side by side, for the first tokens of the sentence."""
    figure, shown = _figure(11, 1.8 + 0.17 * len(trace.table)), trace.steps[:steps]
    titles = {"word_attention": "word attention", "field_attention": "field attention", "attention": "dual attention"}
    axes = figure.subplots(1, 3, sharey=True)
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        values = np.array([getattr(step, name) for step in shown]).T
        image = _heat(ax, values, _table_rows(trace), [_label(step.token) for step in shown])
        ax.set(title=title, xlabel="token being written")
    figure.colorbar(image, ax=axes, label="weight")
    return _done(figure)


def draw(trace: Trace, title: str = "") -> Figure:
    """The sentence coloured by source, above the gate and the attention over the table."""
    T, S = len(trace.steps), max(len(trace.table), 1)
    figure = _figure(3.4 + 0.3 * T, 2.9 + 0.17 * S)
    (words, words_key), (gate, spare), (table, table_key) = figure.subplots(
        3, 2, height_ratios=[1.3, 0.6, 0.17 * S + 0.3], width_ratios=[0.3 * T, 0.15]
    )
    words.imshow([[step.share for step in trace.steps]], cmap=_SOURCE, vmin=0, vmax=1, aspect="auto")
    for t, step in enumerate(trace.steps):
        words.text(t, 0.45, _label(step.token), rotation=90, ha="center", va="bottom", size=10, **_PLAIN)
    words.set(xticks=[], yticks=[0], yticklabels=["sentence"])
    words.set_title(printable(title), **_PLAIN)
    figure.colorbar(ScalarMappable(cmap=_SOURCE), words_key, ticks=[0, 1]).set_ticklabels(["generated", "copied"])
    gate.bar(range(T), [step.p_copy for step in trace.steps], color="#555555")
    gate.set(xlim=(-0.5, T - 0.5), ylim=(0, 1), xticks=[], yticks=[0, 1])
    gate.set_ylabel("p_copy", rotation=0, ha="right", va="center")
    spare.axis("off")
    attention = np.array([step.attention or [0] for step in trace.steps]).T
    image = _heat(table, attention, _table_rows(trace), [_label(step.token) for step in trace.steps])
    figure.colorbar(image, table_key, label="attention")
    return _done(figure)


def bars(
    panels: Mapping[str, tuple[Sequence[str], Mapping[str, Sequence[float]]]], unit: str = "probability"
) -> Figure:
    """For each title, tokens and the named parts of their bars, which are stacked."""
    figure = _figure(3.4 * len(panels) + 1, 1.5 + 0.28 * max(len(labels) for labels, _ in panels.values()))
    for ax, (title, (labels, parts)) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        left = np.zeros(len(labels))
        for (name, values), colour in zip(parts.items(), [GENERATE, COPY], strict=False):
            ax.barh(range(len(labels)), values, left=left, color=colour, label=name)
            left += values
        ax.set_yticks(range(len(labels)), [*map(_label, labels)], **_PLAIN)
        ax.set(xlim=(0, 1), xlabel=unit, ylim=(len(labels) - 0.4, -0.6))
        ax.set_title(printable(title), size=10, **_PLAIN)
    if len(parts) > 1:
        figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return _done(figure)


def curves(panels: Mapping[str, Mapping[str, Sequence[Any]]], x: Sequence[float], **axes: Any) -> Figure:
    """For each title, named groups of lines, such as one for each seed. A group has one colour."""
    figure = _figure(4.6 * len(panels) + 0.6, 3.6)
    for ax, (title, groups) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for (name, lines), colour, dashes in zip(groups.items(), PALETTE, ["-", "--", ":", "-."], strict=False):
            for i, line in enumerate(lines):
                ax.plot(x, line, dashes, color=colour, label=None if i else name)
        ax.set(title=title, **axes)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return _done(figure)
