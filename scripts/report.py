"""Rewrite the tables of README.md, docs/results.md and docs/recipe.md, and both plots, from the files in results/."""

import argparse
from collections.abc import Sequence
from itertools import product
from statistics import fmean, stdev

from matplotlib.figure import Figure

from records import COMPARISON, ROOT, RUNS, Record, read_records  # puts the root on the path
from reproduce import FULL, is_outdated

# isort: split

import gpt2_loader
from experiment import published
from experiment.published import NO_COPY_LOSS, SHOTS
from pages import fill, markdown_table
from plumbing.console import command
from plumbing.files import read_json, write_text

SYSTEMS = "template", "lstm-original", "lstm", "switch-lstm", "switch-scratch", "gpt2", NO_COPY_LOSS, FULL
_COLOURS = "#999999", "#CC79A7", "#E69F00", "#009E73", "#56B4E9", "#000000", "#D55E00", "#0072B2"
_CLAIMS = {  # the better system, the worse, and the margin that the paper claims
    "The switch adds over 10 BLEU": ("switch-lstm", "lstm", 10),
    "The language model adds over 8 more": (FULL, "switch-lstm", 8),
    "The copy loss adds over 4": (FULL, NO_COPY_LOSS, 4),
    "A generator from scratch is worse than the LSTM with a switch": ("switch-lstm", "switch-scratch", 0),
}
_MECHANISMS = {"switch": "The paper's switch", "no_switch": "No switch", "copynet": "CopyNet"}
_MECHANISMS |= {"sentinel": "Pointer sentinel", "coverage": "Coverage loss", "no_fields": "Attention without fields"}
_MISSING = "not run"
_OUTDATED = "† Measured with an earlier release's default recipe, and not with today's."
_COLUMNS = "BLEU-4", "ROUGE-4", "Facts quoted", "Unsupported words"


# ---- From records to figures ----


def cell(
    records: list[Record],
    system: str,
    shots: int,
    domain: str = "humans",
    recipe: str = "default",
    caution: float | None = None,
    mechanism: str = "",
) -> list[Record]:
    """The runs of one cell, a seed each: those on the domain's latest test data, and of the cell's latest format."""
    records = [{"mechanism": ""} | r for r in records]
    ours = [r for r in records if r["domain"] == domain and bool(r["mechanism"]) == bool(mechanism)]
    wanted = {"shots": shots, "recipe": recipe, "caution": caution, "mechanism": mechanism, "gpt2": gpt2_loader.DEFAULT}
    wanted |= {key: last[key] for last in ours[-1:] for key in ("data_hash", "test_size")}
    runs = [r for r in ours if wanted.items() <= r.items()]
    runs = [r for r in runs if published.system(r["model"], r["copy_weight"], r["unpaired"]) == system]
    latest = max((r["format"] for r in runs), default=0)
    return sorted((r for r in runs if r["format"] == latest), key=lambda r: r["seed"])


def _basic(records: list[Record], system: str, shots: int, domain: str = "humans") -> list[Record]:
    """Under this recipe every system was run at every size."""
    return cell(records, system, shots, domain, "basic")


def _mark(runs: list[Record]) -> str:
    return "†" if any(map(is_outdated, runs)) else ""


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


def _dial() -> list[Record]:
    """For each caution, the scores and the labels of 100 validation sentences: see docs/recipe.md."""
    return [point | {"recipe": "default"} for point in read_json(ROOT / "results" / "caution.json")["points"]]


# ---- The tables ----


def _headline(records: list[Record]) -> str:
    def bleu(system: str, caution: float | None = None) -> list[str]:
        return [_mean(cell(records, system, shots, caution=caution), "bleu") for shots in (50, 200)]

    false = {point["caution"]: _mean([point], "false", digits=0) for point in _dial()}
    rows: list[list[object]] = [
        ["The default run", *bleu(FULL), false.get(1, "")],
        ["`--caution 0`", *bleu(FULL, 0), false.get(0, "")],
        ["The control, with no switch: `--model gpt2`", *bleu("gpt2"), ""],
        ["A fixed template", *bleu("template"), ""],
        ["The paper", *(published.figures("humans", FULL, shots)[0] for shots in (50, 200)), ""],
    ]
    return markdown_table(["Humans", "BLEU-4, 50 pairs", "BLEU-4, 200 pairs", "False or broken, of 100"], rows)


def _caution() -> str:
    rows = []
    for point in _dial():
        counts = [_mean([point], key, digits=0) for key in ("false", "not_entailed")]
        bleu = "{} ({:.1f} to {:.1f})".format(_mean([point], "bleu"), *point["bleu_interval"])
        rows.append([point["caution"], *counts, bleu, _mean([point], "quoted", digits=2)])
    header = "`--caution`", "False or broken", "Not entailed", "BLEU-4 on these 100 (95% interval)", "Facts quoted"
    return markdown_table(header, rows)


def _default(records: list[Record], domain: str) -> str:
    """The cells that have a record. The paper's figures stand beside them only on its own test set."""
    rows = []
    for shots, system, caution in product(SHOTS, SYSTEMS[::-1], (None, 0)):
        runs = cell(records, system, shots, domain, caution=caution)
        if runs and (system != "template" or shots == 200):
            name = f"`{system}`" if caution is None else f"`{system} --caution {caution}`"
            is_theirs = runs[0]["split_size"] == published.TEST_SIZE[domain]
            theirs = published.figures(domain, system, shots) if is_theirs else (None, None)
            rows.append([name, shots, len(runs), *_columns(runs, theirs), _mean(runs, "parent", "precision")])
    return markdown_table([domain.title(), "Shots", "Seeds", *_COLUMNS, "PARENT precision"], rows)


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
    named |= {f"The default recipe, {shots} shots": cell(records, FULL, shots) for shots in (50, 100)}
    rows = [[name + _mark(runs), runs[0]["table_2"]] for name, runs in named.items() if runs]
    return markdown_table(["`--recipe basic`, 100 shots", "Sentence"], rows)


def mechanisms(records: list[Record]) -> str:
    """Each copy mechanism against the paper's switch of the same seed."""
    rows = []
    for (model, generator), shots, name in product({"lstm": "LSTM", "gpt2": "GPT-2"}.items(), SHOTS, _MECHANISMS):
        system = model if name == "no_switch" else f"switch-{model}"
        if runs := cell(records, system, shots, recipe="basic", mechanism=name):
            setting = generator, shots, _MECHANISMS[name], len(runs)
            scores = _mean(runs, "bleu"), _mean(runs, "facts", "name_exact")
            rows.append([*setting, *scores, *_verdict([run["against"] for run in runs if "against" in run])])
    header = "Generator", "Shots", "Mechanism", "Seeds", "BLEU-4", "Name exact, %"
    against = "Against the switch, in each seed (paired 95% interval)", "Verdict"
    return markdown_table([*header, *against], rows) if rows else "The comparison has not been run."


def _verdict(seeds: list[Record]) -> tuple[str, str]:
    """It is a tie if every seed's interval holds zero, and better or worse only if every seed's says so."""
    if not seeds or not all(seed["interval"] for seed in seeds):  # the switch itself, or too few tables
        return "", ""
    shown = ["{:+.1f} ({:+.1f} to {:+.1f})".format(seed["difference"], *seed["interval"]) for seed in seeds]
    said = {"better" if low > 0 else "worse" if high < 0 else "tie" for low, high in (s["interval"] for s in seeds)}
    return ", ".join(shown), f"**{said.pop()}**" if len(said) == 1 else "seeds disagree"


def tables(records: list[Record]) -> dict[str, str]:
    made = {
        "headline": _headline(records),
        "caution": _caution(),
        "default": _default(records, "humans"),
        "books": _default(records, "books"),
        "songs": _default(records, "songs"),
        "bleu": _scores(records, "humans", "bleu"),
        "rouge": _scores(records, "humans", "rouge_4"),
        "wikibio": _scores(records, "wikibio", "bleu", [FULL]),
        "recipes": _recipes(records),
        "claims": _claims(records),
        "facts": _facts(records),
        "unpaired": _unpaired(records),
        "unseen_sentences": _table_2(records),
        "mechanisms": mechanisms(records),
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


def _plot_dial() -> Figure:
    """Without BLEU, which on these 100 tables is too uncertain to rank the points as the test split does."""
    figure, points = Figure(figsize=(6, 2.4), dpi=90, layout="constrained"), _dial()
    ax = figure.subplots()
    names = [f"--caution {point['caution']:g}{_mark([point])}" for point in points]
    ax.bar_label(ax.barh(names, [point["false"] for point in points], color=_COLOURS[-1]), padding=3)
    ax.set(title="Humans, 200 shots", xlabel="false or broken sentences of 100 (model-labelled)")
    ax.invert_yaxis()
    ax.margins(x=0.1)
    if _mark(points):
        figure.supxlabel(_OUTDATED, fontsize="small")
    return figure


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with command():
        records = read_records(RUNS) + read_records(COMPARISON)
        for page in ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "docs" / "recipe.md":
            write_text(page, fill(page, tables(records)))
        plot(records).savefig(ROOT / "results" / "bleu.png")
        _plot_dial().savefig(ROOT / "results" / "caution.png")


if __name__ == "__main__":
    main()
