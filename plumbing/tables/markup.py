"""HTML and Markdown in a cell, as plain text."""

import re
from html.parser import HTMLParser

_INLINE = "a|b|i|u|s|em|strong|span|font|small|sub|sup|del|ins|mark|code"
# A lone "<b>" or "a < b" is text: HTML shows itself by a closing tag, a break or an entity.
_HTML = re.compile(rf"</({_INLINE}|p|div|li|td|h\d)>|<(br|p|li)\b[^<>]*>|&(#\w+|[a-z]+\d*);", re.IGNORECASE)
_UNSAID = ("script", "style", "del", "s")  # a price that is struck out is no fact
_LINK = re.compile(r"(?<!\w)!?\[([^\[\]]*)\]\((?:[^()\s]|\([^()\s]*\))*(?: \"[^\"]*\")?\)")
_BOLD = re.compile(r"(?<![\w*])\*\*([^*\s][^*]*)\*\*")


def plain(cell: str) -> str:
    """Without the marks that plain text would hardly hold by chance."""
    if "](" in cell or "**" in cell:
        cell = _BOLD.sub(r"\1", _LINK.sub(r"\1", cell))
    if re.fullmatch(r"'\d{4,}", cell):  # how Shopify keeps a barcode's zeros
        return cell[1:]
    if "\\n" in cell:  # how WooCommerce writes a line end
        cell = re.sub(r"(?<=[.!?>\s])(\\n)+", " ", cell)
    if not _HTML.search(cell):
        return cell
    reader = _Reader()
    reader.feed(cell.replace("<![", "<!"))  # the parser raises on Word's <![if ...]>
    reader.close()
    blocks = [block.strip() for block in reader.blocks if block.strip()]
    is_list = not any(block.endswith(tuple(".,;:!?")) for block in blocks)
    return (", " if is_list else " ").join(blocks)


def plain_markdown(cell: str) -> str:
    """In a Markdown table, *this*, _this_ and `this` are marks too."""
    cell = re.sub("~~[^~]*~~", "", cell)
    for _ in range(2):  # one mark may stand inside another
        cell = re.sub(r"(?<![\w\\*])(\*{1,3}|_{1,3}|`)(?=[^\s*_])(.{1,500}?)(?<![\s\\])\1(?!\w)", r"\2", cell)
    return plain(re.sub(r"\\([^\w\s])|\\(_)", r"\1\2", cell)).strip()


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = [""]
        self.unsaid = ""  # the open tag whose text is skipped

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        if tag in _UNSAID and not self.unsaid:
            self.unsaid = tag

    def handle_endtag(self, tag: str) -> None:
        if tag == self.unsaid:
            self.unsaid = ""
        if not re.fullmatch(_INLINE, tag):
            self.blocks.append("")

    def handle_data(self, data: str) -> None:
        if not self.unsaid:
            self.blocks[-1] += data
