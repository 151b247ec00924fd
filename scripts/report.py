"""Rewrite the tables and pictures of README.md, docs/results.md and docs/recipe.md from the files in results/."""

import argparse
from collections.abc import Sequence
from itertools import product
from statistics import fmean, stdev

from matplotlib.figure import Figure

from ladder import RUNGS
from records import COMPARISON, LADDER, ROOT, RUNS, SIGHT, Record, matching, read_records  # puts the root on the path
from reproduce import FULL, is_outdated

# isort: split

import gpt2_loader
from experiment import published
from experiment.published import NO_COPY_LOSS, SHOTS
from pages import fill, markdown_table
from plumbing.console import command
from plumbing.files import write_text

SYSTEMS = "template", "lstm-original", "lstm", "switch-lstm", "switch-scratch", "gpt2", NO_COPY_LOSS, FULL
_COLOURS = "#999999", "#CC79A7", "#E69F00", "#009E73", "#56B4E9", "#000000", "#D55E00", "#0072B2"
_CLAIMS = {  # the better system, the worse, and the margin that the paper claims
    "The switch adds over 10 BLEU": ("switch-lstm", "lstm", 10),
    "The language model adds over 8 more": (FULL, "switch-lstm", 8),
    "The copy loss adds over 4": (FULL, NO_COPY_LOSS, 4),
    "The LSTM with a switch beats a transformer from scratch": ("switch-lstm", "switch-scratch", 0),
}
_MECHANISMS = {
    "switch": "The paper's switch",
    "coverage": "Switch, then a coverage loss",
    "copynet": "CopyNet",
    "sentinel": "Pointer sentinel",
    "no_fields": "Switch, attention without fields",
    "no_switch": "No switch",
}
_DEFAULT_CELLS = ("humans", 50), ("humans", 200), ("humans", 500), ("books", 200), ("songs", 200)
_MISSING = "not run"
_OUTDATED = "† Measured with the default recipe of an earlier release."
_COLUMNS = "BLEU-4", "ROUGE-4", "Facts quoted", "Unsupported words"


# ---- From records to figures ----


def cell(
    records: list[Record], system: str, shots: int, domain: str = "humans", recipe: str = "default"
) -> list[Record]:
    """The runs of one cell, a seed each: those on the domain's latest test data, and of the cell's latest format."""
    ours = [r for r in records if r["domain"] == domain]
    wanted = {"shots": shots, "recipe": recipe, "caution": None, "gpt2": gpt2_loader.DEFAULT}
    if ours:
        wanted |= {key: ours[-1][key] for key in ("data_hash", "test_size")}
    runs = matching(ours, wanted)
    runs = [r for r in runs if published.system(r["model"], r["copy_weight"], r["unpaired"]) == system]
    latest = max((r["format"] for r in runs), default=0)
    return sorted((r for r in runs if r["format"] == latest), key=lambda r: r["seed"])


def _basic(records: list[Record], system: str, shots: int, domain: str = "humans") -> list[Record]:
    """Under this recipe every system was run at every size."""
    return cell(records, system, shots, domain, "basic")


def _mark(runs: list[Record]) -> str:
    return "†" if any("recipe" in run and is_outdated(run) for run in runs) else ""


def _mean(runs: list[Record], key: str, part: str = "", digits: int = 1) -> str:
    """Of run[key] or run[key][part], with the standard deviation over seeds."""
    values = [run[key][part] if part else run[key] for run in runs if key in run]
    if not values:
        return _MISSING
    spread = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{fmean(values):.{digits}f}{spread}{_mark(runs)}"


def _truth(runs: list[Record], whose: str = "facts") -> list[str]:
    return [_mean(runs, whose, part, digits=2) for part in ("quoted", "unsupported")]


def _beside(ours: str, theirs: float | None) -> str:
    return f"{ours} ({theirs})" if theirs else ours


def _columns(runs: list[Record], theirs: Sequence[float | None] = (None, None)) -> list[str]:
    return [_beside(_mean(runs, "bleu"), theirs[0]), _beside(_mean(runs, "rouge_4"), theirs[1]), *_truth(runs)]


# ---- The tables of results/runs.jsonl ----


def _pointer(records: list[Record]) -> str:
    """The README's finding: each generator without and with the pointer."""
    rows = []
    for generator, systems in ("LSTM", ("lstm", "switch-lstm")), ("GPT-2", ("gpt2", FULL)):
        for pointer, system in zip(("no", "yes"), systems, strict=True):
            runs = _basic(records, system, 50)
            rows.append([generator, pointer, _mean(runs, "bleu"), _mean(runs, "facts", "name_exact", digits=0)])
    return markdown_table(["Generator, trained on 50 pairs", "Pointer", "BLEU-4", "Names spelled exactly, %"], rows)


def _headline(records: list[Record]) -> str:
    rows = []
    for domain, shots in _DEFAULT_CELLS:
        systems = cell(records, FULL, shots, domain), cell(records, "template", 200, domain)
        rows.append([domain.title(), shots, *(_mean(runs, "bleu") for runs in systems)])
    return markdown_table(["Data", "Training pairs", "BLEU-4 of the default", "Of a fixed template"], rows)


def _default(records: list[Record]) -> str:
    rows = []
    for (domain, shots), system in product(_DEFAULT_CELLS, (FULL, "switch-lstm", "template")):
        runs = cell(records, system, shots, domain)
        if runs and (system != "template" or shots == 200):
            rows.append([domain.title(), shots, f"`{system}`", len(runs), *_columns(runs), _mean(runs, "parent", "f")])
    return markdown_table(["Data", "Shots", "System", "Seeds", *_COLUMNS, "PARENT"], rows)


def _scores(records: list[Record], domain: str, key: str, systems: Sequence[str] = SYSTEMS) -> str:
    def text(system: str, shots: int) -> str:
        bleu, rouge = published.figures(domain, system, shots)
        return _beside(_mean(_basic(records, system, shots, domain), key), bleu if key == "bleu" else rouge)

    rows = [[f"`{system}`", *(text(system, shots) for shots in SHOTS)] for system in systems]
    return markdown_table(["System: ours (paper)", *(f"{shots} shots" for shots in SHOTS)], rows)


def _recipes(records: list[Record]) -> str:
    rows = []
    for system in FULL, NO_COPY_LOSS:
        if runs := cell(records, system, 200, recipe="paper"):
            theirs = published.figures("humans", system, 200)
            rows.append([f"`--recipe paper{system.removeprefix(FULL)}`", len(runs), *_columns(runs, theirs)])
    return markdown_table(["Humans, 200 shots: ours (paper)", "Seeds", *_COLUMNS], rows)


def _claims(records: list[Record]) -> str:
    rows = []
    for claim, (better, worse, margin) in _CLAIMS.items():
        gaps, their_gaps = {}, []
        for shots in SHOTS:
            high, low = (published.figures("humans", system, shots)[0] or 0 for system in (better, worse))
            their_gaps.append(high - low)
            highs, lows = ([run["bleu"] for run in _basic(records, system, shots)] for system in (better, worse))
            if highs and lows:
                gaps[shots] = fmean(highs) - fmean(lows)
        verdict = _MISSING
        if gaps:
            mean = fmean(gaps.values())
            verdict = f"**{'yes' if mean > margin else 'no'}**, {mean:+.1f}" + " so far" * (len(gaps) < len(SHOTS))
        ours = [f"{gaps[shots]:+.1f}" if shots in gaps else _MISSING for shots in SHOTS]
        rows.append([claim, f"{fmean(their_gaps):+.1f}", *ours, verdict])
    return markdown_table(["Claim", "Paper's mean", *SHOTS, "Borne out, by our mean"], rows)


def _facts(records: list[Record]) -> str:
    named = [("gold sentences", "gold_facts", _basic(records, FULL, 200)[:1])]
    named += [(f"`{system}`", "facts", _basic(records, system, 200)) for system in SYSTEMS]
    rows = [[name, *_truth(runs, whose), _mean(runs, whose, "name_exact")] for name, whose, runs in named]
    return markdown_table(["200 shots", "Facts quoted", "Unsupported words", "Name exact, %"], rows)


def _unpaired(records: list[Record]) -> str:
    """The runs that had more data than their pairs."""
    rows, systems = [], ("pivot", "gpt2 --unpaired", f"{FULL} --unpaired")
    for domain, system, shots in product(("wikibio", "humans", "books", "songs"), systems, SHOTS):
        if runs := cell(records, system, shots, domain):
            setting = f"`{domain}`", f"`{system}`", shots, f"{runs[0]['unpaired']:,}"
            rows.append([*setting, *_columns(runs, published.figures(domain, system, shots))])
    return markdown_table(["Data", "System: ours (paper)", "Shots", "Unpaired sentences", *_COLUMNS], rows)


def _table_2(records: list[Record]) -> str:
    """The first seed's sentence for the paper's own example, which runs of 100 shots have not seen."""
    named = {f"`{system}`": _basic(records, system, 100) for system in SYSTEMS}
    named["The default recipe, 50 shots"] = cell(records, FULL, 50)
    rows = [[name + _mark(runs), runs[0]["table_2"]] for name, runs in named.items() if runs]
    return markdown_table(["`--recipe basic`, 100 shots", "Sentence"], rows)


# ---- The tables of the three experiments ----


def _verdict(against: Record | None) -> str:
    """It is a tie if the 95% interval of the difference holds zero."""
    if not against:
        return ""
    low, high = against["interval"]
    verdict = "better" if low > 0 else "worse" if high < 0 else "tie"
    return f"**{verdict}**: {against['difference']:+.1f} ({low:+.1f} to {high:+.1f})"


def mechanisms(records: list[Record]) -> str:
    rows = []
    for blocking, (mechanism, name) in product((False, True), _MECHANISMS.items()):
        for record in matching(records, {"mechanism": mechanism, "blocking": blocking}):
            seeds = record["seeds"]
            scores = _mean(seeds, "bleu"), _mean(seeds, "parent", "f")
            shares = (_mean(seeds, "facts", part, digits=0) for part in ("repeats", "name_exact"))
            epochs = ", ".join(str(seed["best_epoch"]) for seed in seeds)
            rows.append(
                [name, "yes" if blocking else "no", epochs, *scores, *shares, _verdict(record.get("against_switch"))]
            )
    header = "Mechanism", "Blocking", "Best epoch of each seed", "BLEU-4", "PARENT", "Repeats, %", "Name exact, %"
    return markdown_table([*header, "BLEU against the switch (95% interval)"], rows)


def _sight(records: list[Record]) -> str:
    rows = []
    for sight, pointer in product((False, True), repeat=2):
        for record in matching(records, {"sight": sight, "pointer": pointer}):
            facts = record["facts"]
            case = ["yes" if has else "no" for has in (sight, pointer)]
            rows.append([*case, _with_interval(record), f"{facts['name_exact']:.0f}", f"{facts['unsupported']:.2f}"])
    header = "GPT-2 sees the table", "Pointer", "BLEU-4 (95% interval)", "Name exact, %", "Unsupported words"
    return markdown_table(header, rows)


def _with_interval(record: Record) -> str:
    low, high = record["bleu_interval"]
    return f"{record['bleu']:.1f} ({low:.1f} to {high:.1f})"


def _rungs(records: list[Record]) -> list[Record]:
    """In the ladder's order, each with a title such as "7. Caution"."""
    rungs = []
    for number, rung in enumerate(RUNGS, 1):
        for record in matching(records, {"rung": rung}):
            rungs.append(record | {"title": f"{number}. {rung}"})
    return rungs


def _ladder(records: list[Record]) -> str:
    rows = []
    for record in _rungs(records):
        settings = ", ".join(f"`{name}`" for name in RUNGS[record["rung"]].split())
        scores = _with_interval(record), f"{record['not_entailed']:.0f}", f"{record['facts']['quoted']:.1f}"
        minutes = (f"{record[key] / 60:.1f}" for key in ("training_seconds", "decoding_seconds"))
        rows.append([record["title"], settings, *scores, *minutes])
    header = "Each row adds", "Settings", "BLEU-4 (95% interval)", "Not entailed, %", "Facts quoted"
    return markdown_table([*header, "Minutes to train", "Minutes to decode"], rows)


def tables(records: list[Record]) -> dict[str, str]:
    """Every table by its name, given the records of results/runs.jsonl."""
    made = {
        "pointer": _pointer(records),
        "headline": _headline(records),
        "default": _default(records),
        "bleu": _scores(records, "humans", "bleu"),
        "rouge": _scores(records, "humans", "rouge_4"),
        "wikibio": _scores(records, "wikibio", "bleu", [FULL]),
        "recipes": _recipes(records),
        "claims": _claims(records),
        "facts": _facts(records),
        "unpaired": _unpaired(records),
        "unseen_sentences": _table_2(records),
        "mechanisms": mechanisms(read_records(COMPARISON)),
        "sight": _sight(read_records(SIGHT)),
        "ladder": _ladder(read_records(LADDER)),
    }
    return {name: f"{table}\n\n{_OUTDATED}" if "†" in table else table for name, table in made.items()}


# ---- The plots ----


def plot(records: list[Record]) -> Figure:
    """BLEU against shots on Humans: our runs beside the paper's figures."""
    figure, nothing = Figure(figsize=(9, 4.6), dpi=90, layout="constrained"), float("nan")
    ours, theirs = figure.subplots(1, 2, sharex=True, sharey=True)
    size = 0
    for system, colour, marker in zip(SYSTEMS, _COLOURS, "_xv^D+so", strict=True):
        cells = [_basic(records, system, shots) for shots in SHOTS]
        size = max([size, *(runs[0]["test_size"] for runs in cells if runs)])
        measured = [fmean(run["bleu"] for run in runs) if runs else nothing for runs in cells]
        quoted = [published.figures("humans", system, shots)[0] or nothing for shots in SHOTS]
        for ax, values in (ours, measured), (theirs, quoted):
            ax.plot(SHOTS, values, marker=marker, fillstyle="none", color=colour, label=system)
    for ax, title in (ours, f"Ours (--recipe basic), on {size:,} test pairs"), (theirs, "The paper's, on its own"):
        ax.set(title=title, xscale="log", xlabel="training pairs", ylim=(0, 50))
        ax.set_xticks(SHOTS, [str(shots) for shots in SHOTS])
        ax.minorticks_off()
        ax.grid(alpha=0.3)
    ours.set_ylabel("BLEU-4, Humans")
    figure.legend(*ours.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def plot_ladder(records: list[Record]) -> Figure:
    """What each rung does to BLEU, to truth and to the time."""
    rungs = _rungs(records)
    columns = {
        "BLEU-4": [rung["bleu"] for rung in rungs],
        "Not entailed, %": [rung["not_entailed"] for rung in rungs],
        "Minutes to train and decode": [(rung["training_seconds"] + rung["decoding_seconds"]) / 60 for rung in rungs],
    }
    figure = Figure(figsize=(11, 3.4), dpi=90, layout="constrained")
    axes = figure.subplots(1, len(columns), sharey=True)
    for ax, (title, values) in zip(axes, columns.items(), strict=True):
        bars = ax.barh([rung["title"] for rung in rungs], values, color=_COLOURS[-1])
        ax.bar_label(bars, fmt="%.1f", padding=3)
        ax.set_title(title, fontsize=10)
        ax.margins(x=0.25)
    axes[0].invert_yaxis()
    return figure


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with command():
        records = read_records(RUNS)
        for page in ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "docs" / "recipe.md":
            write_text(page, fill(page, tables(records)))
        plot(records).savefig(ROOT / "results" / "bleu.png")
        plot_ladder(read_records(LADDER)).savefig(ROOT / "results" / "ladder.png")


if __name__ == "__main__":
    main()
