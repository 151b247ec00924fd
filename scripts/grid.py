"""The tables of results/runs.jsonl: which runs each needs, and how it shows their records."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from records import Record, is_current, matching  # puts the root on the path

# isort: split

from experiment import published, recipes
from experiment.published import NO_COPY_LOSS
from experiment.recipes import Settings
from pages import MISSING, Table, mark, mean

FULL = "switch-gpt2"
SYSTEMS = "template", "lstm-original", "lstm", "switch-lstm", "switch-scratch", "gpt2", NO_COPY_LOSS, FULL
_SHOTS = 50, 200
_CLAIMS = {  # the better system, and the worse
    "The switch adds over 10 BLEU": ("switch-lstm", "lstm"),
    "The language model adds over 8 more": (FULL, "switch-lstm"),
    "The copy loss adds over 4": (FULL, NO_COPY_LOSS),
    "The LSTM with a switch beats a transformer from scratch": ("switch-lstm", "switch-scratch"),
}


class Cell(NamedTuple):
    """One run of a table."""

    system: str  # a --model, or NO_COPY_LOSS
    shots: int
    recipe: str = "default"
    domain: str = "humans"
    seed: int = 0
    sample: int = 0

    @property
    def model(self) -> str:
        return FULL if self.system == NO_COPY_LOSS else self.system

    @property
    def changes(self) -> dict[str, float]:
        """What it sets beyond its recipe. A template has nothing to set."""
        changes = {"seed": self.seed, "sample": self.sample} if self.system != "template" else {}
        return changes | {"copy_weight": 0} if self.system == NO_COPY_LOSS else {**changes}

    def settings(self) -> Settings:
        return recipes.choose(self.model, self.recipe, self.shots, changes=self.changes)


def three_samples(cell: Cell) -> list[Cell]:
    """Each has other training pairs, and another seed."""
    return [cell._replace(seed=n, sample=n) for n in range(3)]


class Finder:
    """Finds the records of cells, and remembers which cells a table has asked for."""

    def __init__(self, records: Sequence[Record], is_ours: bool = True) -> None:
        self.records, self.is_ours = records, is_ours
        self.asked: list[Cell] = []

    def runs(self, cells: Sequence[Cell]) -> list[Record]:
        self.asked += cells
        return [record for cell in cells for record in matching(self.records, cell._asdict())[-1:]]

    def outdated(self, cells: Sequence[Cell]) -> list[Record]:
        """Those of other settings than today's. A reader's own have just been made, perhaps with other flags."""
        found = [run for cell in cells for run in self.runs([cell]) if not is_current(run, cell.settings())]
        return found if self.is_ours else []

    def figure(self, cells: Sequence[Cell], key: str = "bleu", part: str = "", digits: int = 1) -> str:
        return mean(self.runs(cells), key, part, digits) + mark(self.outdated(cells))


def _beside_the_paper(find: Finder, cells: Sequence[Cell]) -> str:
    theirs, _ = published.figures(cells[0].domain, cells[0].system, cells[0].shots)
    return find.figure(cells) + (f" ({theirs})" if theirs else "")


def _pointer(find: Finder) -> Table:
    """The README's finding: each generator without and with the pointer."""
    rows = []
    for generator, systems in ("LSTM", ("lstm", "switch-lstm")), ("GPT-2", ("gpt2", FULL)):
        for pointer, system in zip(("no", "yes"), systems, strict=True):
            cells = three_samples(Cell(system, 50, "basic"))
            rows.append([generator, pointer, find.figure(cells), find.figure(cells, "facts", "name_exact", 0)])
    return Table(["Generator, trained on 50 pairs", "Pointer", "BLEU-4", "Names spelled exactly, %"], rows)


def _headline(find: Finder) -> Table:
    systems = {
        "A fixed template": [Cell("template", 200)],
        "The default, from 50 pairs": three_samples(Cell(FULL, 50)),
        "From 200": three_samples(Cell(FULL, 200)),
        "From 500, which are all that we have": [Cell(FULL, 500)],
    }
    rows = []
    for name, cells in systems.items():
        scores = find.figure(cells), find.figure(cells, "rouge_4"), find.figure(cells, "parent", "f")
        rows.append([name, len(find.runs(cells)), *scores])
    return Table(["On Humans", "Runs", "BLEU-4", "ROUGE-4", "PARENT"], rows)


def _basic(system: str, shots: int) -> list[Cell]:
    """The paper's own sample of the pairs: the first."""
    return [Cell(system, shots, "basic")]


def _systems(find: Finder) -> Table:
    rows = []
    for system in SYSTEMS:
        scores = (_beside_the_paper(find, _basic(system, shots)) for shots in _SHOTS)
        rows.append([f"`{system}`", published.NAMES.get(system, "Not in the paper"), *scores])
    return Table(["`--model`", "The paper's name", *(f"BLEU-4 at {n} shots: ours (paper)" for n in _SHOTS)], rows)


def _claims(find: Finder) -> Table:
    """A claim rests only on records of today's settings."""

    def gap(better: str, worse: str, shots: int) -> str:
        cells = _basic(better, shots) + _basic(worse, shots)
        scores = [run["bleu"] for run in find.runs(cells)]
        ours = f"{scores[0] - scores[1]:+.1f}" if len(scores) == 2 and not find.outdated(cells) else MISSING
        high, low = (published.figures("humans", system, shots)[0] or 0 for system in (better, worse))
        return f"{ours} ({high - low:+.1f})"

    rows = [[claim, *(gap(*systems, shots) for shots in _SHOTS)] for claim, systems in _CLAIMS.items()]
    return Table(["The paper's claim", *(f"At {shots} shots: ours (paper)" for shots in _SHOTS)], rows)


def _paper(find: Finder) -> Table:
    rows = []
    for system in FULL, NO_COPY_LOSS:
        cells = [Cell(system, 200, "paper", seed=seed) for seed in range(3)]
        name = f"`--recipe paper{system.removeprefix(FULL)}`"
        each = ", ".join(find.figure([cell]) for cell in cells)
        counts = (find.figure(cells, "facts", count, 0) for count in ("name_exact", "repeats"))
        rows.append([name, each, _beside_the_paper(find, cells), *counts])
    return Table(["200 shots", "BLEU-4 of seeds 0, 1, 2", "Mean: ours (paper)", "Name exact, %", "Repeats, %"], rows)


def _domains(find: Finder) -> Table:
    systems = FULL, "switch-lstm", "template"
    rows = []
    for domain in "books", "songs":
        rows.append([domain.title(), *(find.figure([Cell(system, 200, domain=domain)]) for system in systems)])
    return Table(["BLEU-4 at 200 shots", *(f"`{system}`" for system in systems)], rows)


def _pivot(find: Finder) -> Table:
    rows = []
    for domain in "wikibio", "humans":
        rows.append([f"`{domain}`", *(_beside_the_paper(find, [Cell("pivot", n, domain=domain)]) for n in _SHOTS)])
    return Table(["Pivot's BLEU-4: ours (paper)", *(f"{shots} shots" for shots in _SHOTS)], rows)


TABLES: dict[str, Callable[[Finder], Table]] = {
    "pointer": _pointer,
    "headline": _headline,
    "systems": _systems,
    "claims": _claims,
    "paper": _paper,
    "domains": _domains,
    "pivot": _pivot,
}


def cells_of(name: str) -> list[Cell]:
    """The runs that a table needs. All those of the first sample come first, so that a stop leaves every row begun."""
    find = Finder([])
    TABLES[name](find)
    return sorted(dict.fromkeys(find.asked), key=lambda cell: cell.seed)


def table_1(find: Finder) -> Table:
    """The paper's Table 1 at 50 shots, as lesson 3 shows it."""
    rows = []
    for system in "lstm-original", "lstm", "switch-lstm", "switch-scratch", FULL, "gpt2":
        theirs, _ = published.figures("humans", system, 50)
        name = published.NAMES.get(system, "GPT-2 alone (our control)")
        rows.append([name, theirs or "", find.figure(_basic(system, 50))])
    return Table(["System", "The paper", "Ours"], rows)
