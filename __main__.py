"""The installed command: fewshot-nlg train|evaluate|generate."""

import importlib
import sys

_COMMANDS = ("train", "evaluate", "generate")


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name not in _COMMANDS:
        asked = name in ("-h", "--help")
        usage = f"usage: fewshot-nlg {'|'.join(_COMMANDS)} ...\nEach has its own --help."
        print(usage, file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    sys.argv[:2] = [f"fewshot-nlg {name}"]
    package = f"{__package__}." if __package__ else ""  # a clone is no package
    importlib.import_module(package + "console").stop_quietly()
    importlib.import_module(package + name).main()


if __name__ == "__main__":
    main()
