"""Make the lecture's slides from lesson 3, with the outputs that are saved in it. Nothing is executed.

Each cell's metadata says whether it begins a slide, continues one, is a speaker's note or is left out.
The deck is one HTML file. A browser needs the network to show it, for reveal.js and MathJax.
"""

import argparse
from pathlib import Path

import nbformat
from nbconvert import SlidesExporter
from nbconvert.preprocessors import TagRemovePreprocessor

from lecture_code import LECTURE

WIDTH, HEIGHT = 1440, 900  # room for plain.py's longest class, at 120 columns
STYLE = """<style>
.reveal { --jp-content-font-size1: 28px; --jp-code-font-size: 17px; --jp-content-line-height: 1.35; }
.reveal .jp-RenderedHTMLCommon h1 { font-size: 60px; }
.reveal .jp-RenderedHTMLCommon h2 { font-size: 46px; }
.reveal .jp-RenderedHTMLCommon h3 { font-size: 36px; }
.reveal .jp-RenderedHTMLCommon :is(p, ul, ol, table) { font-size: 28px; margin-bottom: 0.6em; }
.reveal .jp-RenderedHTMLCommon pre,
.reveal .jp-RenderedHTMLCommon pre code { font-size: 24px !important; max-height: none; }
.reveal div.jp-OutputArea-output > pre { font-size: 21px; width: 100%; }
.reveal :is(.jp-OutputArea, .jp-OutputArea-child, .jp-OutputArea-output) { overflow: visible; }
.reveal .jp-RenderedImage img { display: block; margin: auto; width: 1250px; }
</style>"""


def deck() -> str:
    """The slides' HTML. A cell with the tag hide-input shows only its output."""
    exporter = SlidesExporter(
        reveal_width=str(WIDTH),
        reveal_height=str(HEIGHT),
        reveal_number="c/t",
        reveal_transition="none",
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    exporter.register_preprocessor(TagRemovePreprocessor(remove_input_tags={"hide-input"}), enabled=True)
    notebook = nbformat.read(LECTURE, as_version=4)
    html, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": "The copy switch"}})
    return html.replace("</head>", STYLE + "</head>", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("slides.html"), help="the file to write (%(default)s)")
    out = parser.parse_args().out
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(deck(), "utf-8")
    print(f"Wrote {out}. Open it in a browser: Space goes on, and S shows the speaker's notes.")


if __name__ == "__main__":
    main()
