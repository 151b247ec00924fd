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
    try:
        importlib.import_module(f"{__package__}.{name}" if __package__ else name).main()
    except KeyboardInterrupt:  # while torch was still loading
        print("interrupted", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
