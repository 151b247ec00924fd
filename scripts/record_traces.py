"""Record from a real run the traces that notebook 05 shows, and the README's picture.

python scripts/record_traces.py RUN
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "notebooks")]

import checkpoint
import explain
import plots
from console import command
from files import write_text
from lesson import EXPERIMENTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", metavar="RUN", help="a run of train.py, with its default settings")
    folder = parser.parse_args().run
    with command():
        run = checkpoint.load(folder)
        traces = {name: explain.trace(run, table, force=force) for name, (table, force) in EXPERIMENTS.items()}
        trained = f"--domain {run.source.domain} --shots {run.source.shots} --seed {run.settings.seed} --data DIR"
        saved = {
            "command": f"python train.py {trained} --out RUN && python scripts/record_traces.py RUN",
            "traces": {name: asdict(trace) for name, trace in traces.items()},
        }
        rounded = json.loads(json.dumps(saved), parse_float=lambda text: round(float(text), 3))
        write_text(ROOT / "notebooks" / "traces.json", json.dumps(rounded, separators=(",", ":")) + "\n")
        plots.draw(traces["table 2"]).savefig(ROOT / "docs" / "trace.png", dpi=90)


if __name__ == "__main__":
    main()
