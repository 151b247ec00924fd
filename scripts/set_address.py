"""Give the lessons the repository's address, so that one opened alone, as on Colab, can clone the rest."""

import argparse
import json
from pathlib import Path

NOTEBOOKS = Path(__file__).resolve().parent.parent / "notebooks"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", metavar="ADDRESS", help="as `git clone` takes it")
    address = parser.parse_args().address
    for path in sorted(NOTEBOOKS.glob("0*.ipynb")):
        notebook = json.loads(path.read_text("utf-8"))
        for cell in notebook["cells"]:
            for i, line in enumerate(cell["source"]):
                if line.startswith("REPOSITORY = "):
                    cell["source"][i] = f"REPOSITORY = {json.dumps(address, ensure_ascii=False)}\n"
                    print("Set in", path.name)
        path.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
