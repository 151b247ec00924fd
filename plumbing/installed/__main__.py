"""The installed command: fewshot-nlg train|evaluate|generate."""

import argparse
import importlib
import sys

from plumbing.console import command


def main() -> None:
    parser = argparse.ArgumentParser("fewshot-nlg", description="Each command has its own --help.")
    parser.add_argument("command", choices=["train", "evaluate", "generate"])
    name = parser.parse_args(sys.argv[1:2]).command
    sys.argv[:2] = [f"fewshot-nlg {name}"]  # which its --help shows
    with command():  # torch takes seconds to load, and Ctrl-C may come then
        module = importlib.import_module(f"fewshot_nlg.{name}")
    module.main()


if __name__ == "__main__":
    main()
