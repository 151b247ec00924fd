"""HTML and Markdown in a cell, as plain text. What is not plainly markup, such as "<dishwasher safe>", stays."""

import html
import re
from html.entities import html5

from plumbing.console import InputError

_TAG = re.compile(r"<(/?)([a-z][\w:]*)(\s[^<>]*|/)?>", re.IGNORECASE)
_INLINE = "a|b|i|u|s|em|strong|span|font|small|big|sub|sup|ins|mark|code|abbr"  # any other tag ends a block
_UNSAID = re.compile(  # a price that is struck out is no fact
    r"(?is)<(s|del|strike|script|style|\w+(?=\s[^<>]*line-through))\b[^<>]*>(?:(?!<\1\b).)*?</\1>"
    r"|<!--(?:(?!<!--).)*?-->|<!\[(?:end)?if[^<>]*>"
)
_SHIFTED = {"sup": str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"), "sub": str.maketrans("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋")}
_LINK = re.compile(r"(?<!\w)!?\[([^\[\]]*)\]\((?=\S*[./#][A-Za-z])(?:[^()\s]|\([^()\s]*\))*(?: \"[^\"]*\")?\)")
_BOLD = re.compile(r"(?<![\w*])\*\*([^*\s][^*]*)\*\*")
_GAP, _BREAK = "\x1d", "\x1e"  # stand where an inline tag was, and any other
# What programs put around a sentence: <|endoftext|>, <t> … </t>, <s> … </s>, <eos>, [SEP]
_MARKER = r"<\|[\w ]+\|>|(?i:</?(t|sos|bos|eos|pad|start|end|stop)>)|\[(CLS|SEP|PAD|BOS|EOS)\]|^\s*<s>|</s>\s*$"


def refuse_markers(sentence: str, place: str) -> None:
    """A model would learn to write them, and BLEU would count each as three words that always match."""
    if marker := re.search(_MARKER, sentence):
        raise InputError(f"{place}: {marker[0].strip()} is a program's marker, not a word. Delete all such markers")


def plain(cell: str, place: str) -> str:
    if not re.search(r"[<&]|\]\(|\*\*", cell):  # most cells
        return cell
    text = _BOLD.sub(r"<b>\1</b>", _LINK.sub(r"<a>\1</a>", cell))
    text = _UNSAID.sub(_GAP, text)
    for tag, digits in _SHIFTED.items():  # 10<sup>3</sup> is 10³
        for shifted in set(re.findall(rf"(?i)<{tag}\b[^<>]*>[^<>]*</{tag}>", text)):
            text = text.replace(shifted, _TAG.sub("", shifted).translate(digits))
    closed = {name.lower() for slash, name, _ in _TAG.findall(text) if slash}
    text = _TAG.sub(lambda tag: _in_place_of(tag, closed), text)
    text = re.sub(r"&#?\w+;", _character, text)
    if re.search(rf"\d{_GAP}+\d", text):
        raise InputError(f"{place}: without its markup, {cell[:60]!r} would join two numbers. Write it as plain text")
    blocks = [block.strip() for block in text.replace(_GAP, "").split(_BREAK) if block.strip()]
    is_list = not any(block.endswith(tuple(".,;:!?")) for block in blocks)
    return re.sub(rf"(?<=\d){_BREAK}(?=\d)", ", ", _BREAK.join(blocks)).replace(_BREAK, ", " if is_list else " ")


def _in_place_of(tag: re.Match[str], closed: set[str]) -> str:
    """A tag is closed or needs no closing, and holds nothing but attributes."""
    name, rest = tag[2].lower(), (tag[3] or "").strip()
    if name not in (*closed, "br", "hr", "p", "li", "img", "meta", "col") or not re.match(r"[\w:-]+ ?=|/?$", rest):
        return tag[0]
    return _GAP if re.fullmatch(_INLINE, name) else _BREAK


def _character(code: re.Match[str]) -> str:
    """html.unescape alone would read "&notes;" as "¬es;"."""
    return html.unescape(code[0]) if code[0][1] == "#" or code[0][1:] in html5 else code[0]


def plain_markdown(cell: str, place: str) -> str:
    """In a Markdown table, ~~this~~, *this*, _this_ and `this` are marks too."""
    cell = re.sub("~~([^~]*)~~", r"<del>\1</del>", cell)
    for _ in range(2):  # one mark may stand inside another
        cell = re.sub(r"(?<![\w\\*])(\*{1,3}|_{1,3}|`)(?=[^\s*_])(.{1,500}?)(?<![\s\\])\1(?!\w)", r"<em>\2</em>", cell)
    return re.sub(r"\\([^\w\s]|_)", r"\1", plain(cell, place)).strip()
