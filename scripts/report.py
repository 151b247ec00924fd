"""Rewrite the tables of docs/results.md and README.md, and both plots, from the files in results/.

Only what stands between <!-- table: NAME --> and <!-- end --> is replaced.
"""

import argparse
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

from matplotlib.figure import Figure

from reproduce import ROOT, Record, markdown_table, read_records  # which also puts the root on the path

# isort: split

import gpt2_loader
from experiment import published
from plumbing.console import InputError, command
from plumbing.files import read_json, read_text, write_text

FULL = "switch-gpt2"
SYSTEMS = "template", "lstm-original", "lstm", "switch-lstm", "switch-scratch", "gpt2", published.NO_COPY_LOSS, FULL
_COLOURS = "#999999", "#CC79A7", "#E69F00", "#009E73", "#56B4E9", "#000000", "#D55E00", "#0072B2"
_CLAIMS = {  # the better system, the worse, and the margin that the paper claims
    "The switch adds over 10 BLEU": ("switch-lstm", "lstm", 10),
    "The language model adds over 8 more": (FULL, "switch-lstm", 8),
    "The copy loss adds over 4": (FULL, published.NO_COPY_LOSS, 4),
    "A generator from scratch is worse than the LSTM with a switch": ("switch-lstm", "switch-scratch", 0),
}
_MISSING = "not run"
_GRID = "basic"  # the recipe under which every system was run at every size
_MEDIUM = "openai-community/gpt2-medium"


def cell(
    records: list[Record],
    system: str,
    shots: int,
    domain: str = "humans",
    recipe: str = "default",
    gpt2: str = gpt2_loader.DEFAULT,
    caution: float | None = None,
) -> list[Record]:
    """The runs of one cell, a seed each. Only runs on the domain's latest test data are comparable."""
    ours = [r for r in records if r["domain"] == domain]
    return [
        r
        for r in ours
        if published.system(r["model"], r["copy_weight"], r.get("unpaired", 0)) == system
        and (r["shots"], r["recipe"]) == (shots, recipe)
        and r.get("gpt2", gpt2_loader.DEFAULT) == gpt2
        and r.get("caution") == caution
        and (r["data_hash"], r["test_size"]) == (ours[-1]["data_hash"], ours[-1]["test_size"])
    ]


def _grid(records: list[Record], system: str, shots: int, domain: str = "humans") -> list[Record]:
    return cell(records, system, shots, domain, _GRID)


def _mean(values: list[float], digits: int = 1) -> str:
    if not values:
        return _MISSING
    return f"{fmean(values):.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if len(values) > 1 else "")


def _scores(records: list[Record], domain: str, key: str, systems: Sequence[str] = SYSTEMS) -> str:
    def text(system: str, shots: int) -> str:
        theirs = published.figures(domain, system, shots)[key == "rouge_4"]
        ours = _mean([r[key] for r in _grid(records, system, shots, domain)])
        return f"{ours} ({theirs})" if theirs else ours

    rows = [[f"`{system}`", *(text(system, shots) for shots in published.SHOTS)] for system in systems]
    return markdown_table(["System: ours (paper)", *(f"{shots} shots" for shots in published.SHOTS)], rows)


def _claims(records: list[Record]) -> str:
    rows = []
    for claim, (better, worse, margin) in _CLAIMS.items():
        sides = {
            n: [[r["bleu"] for r in _grid(records, system, n)] for system in (better, worse)] for n in published.SHOTS
        }
        gaps = {n: fmean(a) - fmean(b) for n, (a, b) in sides.items() if a and b}
        theirs = [
            (published.figures("humans", better, n)[0] or 0) - (published.figures("humans", worse, n)[0] or 0)
            for n in sides
        ]
        verdict = _MISSING
        if gaps:
            mean = fmean(gaps.values())
            verdict = f"**{'yes' if mean > margin else 'no'}**, {mean:+.1f}"
        if 0 < len(gaps) < len(sides):
            verdict += " so far"
        rows.append(
            [claim, f"{fmean(theirs):+.1f}", *(f"{gaps[n]:+.1f}" if n in gaps else _MISSING for n in sides), verdict]
        )
    return markdown_table(["Claim", "Paper's mean", *published.SHOTS, "Borne out, by our mean"], rows)


def _facts(records: list[Record]) -> str:
    rows = []
    named = [(f"`{system}`", "facts", _grid(records, system, 200)) for system in SYSTEMS]
    for name, who, runs in [("gold sentences", "gold_facts", _grid(records, FULL, 200)[:1]), *named]:
        counts = (("quoted", 2), ("unsupported", 2), ("name_exact", 1))
        rows.append([name, *(_mean([r[who][key] for r in runs], digits) for key, digits in counts)])
    return markdown_table(["200 shots", "Facts quoted", "Unsupported words", "Name exact, %"], rows)


def _dial() -> list[Record]:
    """For each caution, the scores and the labels of 100 validation sentences: see docs/recipe.md."""
    return read_json(ROOT / "results" / "caution.json")["points"]


def _headline(records: list[Record]) -> str:
    def bleu(system: str, caution: float | None = None) -> list[str]:
        return [_mean([r["bleu"] for r in cell(records, system, shots, caution=caution)]) for shots in (50, 200)]

    false = {point["caution"]: point["false"] for point in _dial()}
    rows = [
        ["The default run", *bleu(FULL), false[1]],
        ["`--caution 0`", *bleu(FULL, 0), false[0]],
        ["A fixed template", *bleu("template"), ""],
        ["The paper", *(published.figures("humans", FULL, shots)[0] for shots in (50, 200)), ""],
    ]
    return markdown_table(["Humans", "BLEU-4, 50 pairs", "BLEU-4, 200 pairs", "False or broken, of 100"], rows)


def _caution() -> str:
    columns = {"caution": "`--caution`", "false": "False or broken", "not_entailed": "Not entailed"}
    columns |= {"bleu": "BLEU-4", "quoted": "Facts quoted"}
    return markdown_table([*columns.values()], [[point[key] for key in columns] for point in _dial()])


def _default(records: list[Record]) -> str:
    """Every Humans cell of the default recipe that has a record."""
    rows = []
    for gpt2, shots, system, caution in product(
        (gpt2_loader.DEFAULT, _MEDIUM), published.SHOTS, SYSTEMS[::-1], (None, 0)
    ):
        runs = cell(records, system, shots, gpt2=gpt2, caution=caution)
        if runs and (system != "template" or shots == 200):
            name = _name(system, caution) + ("" if gpt2 == gpt2_loader.DEFAULT else " on GPT-2 medium")
            scores = [_mean([r[key] for r in runs]) for key in ("bleu", "rouge_4")]
            parent = _mean([r["parent"]["precision"] for r in runs if "parent" in r])
            rows.append([name, shots, len(runs), *scores, parent, *_truth(runs, "facts")])
    truth = "PARENT precision", "Facts quoted", "Unsupported words"
    return markdown_table(["System", "Shots", "Seeds", "BLEU-4", "ROUGE-4", *truth], rows)


def _name(system: str, caution: float | None) -> str:
    return f"`{system}`" if caution is None else f"`{system} --caution {caution}`"


def _truth(runs: list[Record], who: str) -> list[str]:
    return [_mean([r[who][key] for r in runs], 2) for key in ("quoted", "unsupported")]


def _recipes(records: list[Record]) -> str:
    rows: list[list[object]] = []
    for system in FULL, published.NO_COPY_LOSS:
        if runs := cell(records, system, 200, recipe="paper"):
            scores = [_mean([r[key] for r in runs]) for key in ("bleu", "rouge_4")]
            unsupported = _mean([r["facts"]["unsupported"] for r in runs], 2)
            rows.append([f"`--recipe paper{system.removeprefix(FULL)}`", len(runs), *scores, unsupported])
    rows.append(["The paper", "", *published.figures("humans", FULL, 200), ""])
    return markdown_table(["Humans, 200 shots", "Seeds", "BLEU-4", "ROUGE-4", "Unsupported words"], rows)


def _domain(records: list[Record], domain: str) -> str:
    """The cells that have a record. The paper's figures stand beside them only on the authors' own set."""
    rows = []
    for system, caution, shots in product(SYSTEMS, (None, 0), published.SHOTS):
        runs = cell(records, system, shots, domain, caution=caution)
        if runs and (system != "template" or shots == 200):
            scores = [_mean([r[key] for r in runs]) for key in ("bleu", "rouge_4")]
            if published.comparable(domain, runs[0].get("split_size", 0)):
                theirs = published.figures(domain, system, shots)
                scores = [f"{a} ({b})" if b else a for a, b in zip(scores, theirs, strict=True)]
            rows.append([_name(system, caution), shots, *scores, *_truth(runs, "facts")])
    header = [domain.title(), "Shots", "BLEU-4", "ROUGE-4", "Facts quoted", "Unsupported words"]
    return markdown_table(header, rows) if rows else f"{domain.title()} is not run."


def _unpaired(records: list[Record]) -> str:
    """The runs that had more data than their pairs."""
    rows = []
    systems = "pivot", "gpt2 --unpaired", f"{FULL} --unpaired"
    for domain, system, shots in product(("wikibio", "humans", "books", "songs"), systems, published.SHOTS):
        if runs := cell(records, system, shots, domain):
            bleu, rouge = (_mean([r[key] for r in runs]) for key in ("bleu", "rouge_4"))
            theirs, _ = published.figures(domain, system, shots)
            setting = [f"`{domain}`", f"`{system}`", shots, f"{runs[0]['unpaired']:,}"]
            rows.append([*setting, f"{bleu} ({theirs})" if theirs else bleu, rouge, *_truth(runs, "facts")])
    scores = "BLEU-4 (paper)", "ROUGE-4", "Facts quoted", "Unsupported words"
    return markdown_table(["Data", "System", "Shots", "Unpaired sentences", *scores], rows)


def _sentences(records: list[Record], shots: int) -> str:
    rows = [[f"`{system}`", _table_2(_grid(records, system, shots))] for system in SYSTEMS]
    return markdown_table([f"{shots} shots", "Sentence"], rows)


def _default_sentences(records: list[Record]) -> str:
    rows = [[shots, _table_2(cell(records, FULL, shots))] for shots in (100, 200)]
    return markdown_table(["Shots", "The default recipe writes"], rows)


def _table_2(runs: list[Record]) -> str:
    """The first seed's sentence for the paper's own example."""
    return min(runs, key=lambda run: run.get("seed", 0))["table_2"] if runs else _MISSING


def tables(records: list[Record]) -> dict[str, str]:
    return {
        "headline": _headline(records),
        "caution": _caution(),
        "default": _default(records),
        "recipes": _recipes(records),
        "bleu": _scores(records, "humans", "bleu"),
        "rouge": _scores(records, "humans", "rouge_4"),
        "claims": _claims(records),
        "facts": _facts(records),
        "sentences": _sentences(records, 200),
        "unseen_sentences": _sentences(records, 100),  # Table 2's subject is training line 155
        "default_sentences": _default_sentences(records),
        "wikibio": _scores(records, "wikibio", "bleu", [FULL]),
        "unpaired": _unpaired(records),
        "books": _domain(records, "books"),
        "songs": _domain(records, "songs"),
    }


def fill(page: Path, records: list[Record]) -> str:
    made = tables(records)

    def block(match: re.Match[str]) -> str:
        if match[1] not in made:
            raise InputError(f"{page}: there is no table {match[1]!r}")
        return f"<!-- table: {match[1]} -->\n{made[match[1]]}\n<!-- end -->"

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", block, read_text(page), flags=re.DOTALL)


def plot(records: list[Record]) -> Figure:
    """BLEU against shots on Humans: our runs beside the paper's figures."""
    figure = Figure(figsize=(9, 4.6), dpi=90, layout="constrained")
    ours, theirs = figure.subplots(1, 2, sharex=True, sharey=True)
    for system, colour, marker in zip(SYSTEMS, _COLOURS, "_xv^D+so", strict=True):
        runs = [_grid(records, system, shots) for shots in published.SHOTS]
        measured = [fmean(r["bleu"] for r in each) if each else float("nan") for each in runs]
        quoted = [published.figures("humans", system, shots)[0] or float("nan") for shots in published.SHOTS]
        for ax, values in (ours, measured), (theirs, quoted):
            ax.plot(published.SHOTS, values, marker=marker, fillstyle="none", color=colour, label=system)
    size = next((r["test_size"] for r in reversed(records) if r["domain"] == "humans"), 0)
    for ax, title in (
        (ours, f"Ours (--recipe {_GRID}), on {size:,} test pairs"),
        (theirs, "The paper's, on its own"),
    ):
        ax.set(title=title, xscale="log", xlabel="training pairs", ylim=(0, 50))
        ax.set_xticks(published.SHOTS, [str(shots) for shots in published.SHOTS])
        ax.minorticks_off()
        ax.grid(alpha=0.3)
    ours.set_ylabel("BLEU-4, Humans")
    figure.legend(*ours.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _plot_dial() -> Figure:
    figure, points = Figure(figsize=(6, 3.6), dpi=90, layout="constrained"), _dial()
    ax = figure.subplots()
    ax.plot([point["bleu"] for point in points], [point["false"] for point in points], marker="o", color=_COLOURS[-1])
    for point in points:
        place = point["bleu"], point["false"]
        ax.hlines(point["false"], *point["bleu_interval"], color=_COLOURS[-1], alpha=0.4)
        beside = (8, 5) if point["caution"] <= 1 else (8, -13)  # past 1, the points lie close together
        ax.annotate(f"--caution {point['caution']:g}", place, xytext=beside, textcoords="offset points")
    ax.set(
        xlabel="BLEU-4, with its 95% interval",
        ylabel="false or broken (model-labelled)",
        title="100 validation tables, 200 shots",
    )
    ax.margins(0.2)
    ax.set_ylim(bottom=0)
    ax.grid(alpha=0.3)
    return figure


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with command():
        records = read_records(ROOT / "results" / "runs.jsonl")
        for page in ROOT / "docs" / "results.md", ROOT / "docs" / "recipe.md", ROOT / "README.md":
            write_text(page, fill(page, records))
        plot(records).savefig(ROOT / "results" / "bleu.png")
        _plot_dial().savefig(ROOT / "results" / "caution.png")


if __name__ == "__main__":
    main()
