"""The public data sets of docs/data.md, each of which packs its table into one key of a record."""

import re
from collections.abc import Mapping
from typing import Any

from own_tables.records import Record
from plumbing.console import InputError
from plumbing.files import attribute_name

_Facts = list[tuple[str, Any]]
_NO_FACTS = {  # for the key that holds a data set's table, the keys that it keeps beside it
    "input_text": "",  # wiki_bio
    "tripleset": "gem_id gem_parent_id dart_id subtree_was_extended target_sources",  # DART
    "modifiedtripleset": "category dbpedialinks links originaltriplesets shape shape_type size xml_id",  # WebNLG
    "modified_triple_sets": "2017_test_category test_category category dbpedia_links links eid original_triple_sets "
    "shape shape_type size",  # web_nlg
    "input": "gem_id gem_parent_id category webnlg_id",  # GEM's WebNLG
    "meaning_representation": "gem_id gem_parent_id",  # GEM's E2E
    "mr": "orig_mr fixed",  # E2E
}
# Their sentences, and beside each who wrote it and how well. None of it is a fact about the table.
ABOUT_SENTENCES = """annotations_text annotations_source lex_text lex_comment lex_lid lex_lang
    lexicalisations_lex lexicalisations_comment lexicalisations_xml_id lexicalisations_lang""".split()
_E2E_KEYS = "mr", "meaning_representation"
_SLOT = r"(\w[\w ]*)\[([^\[\]]*)\]"  # name[The Mill]


def table_key(record: Record) -> str:
    """The key that holds the table, if this is a record of a known data set. Anybody may have a key like `input`."""
    key = next((key for key in _NO_FACTS if key in record), "")
    is_only_alike = (
        (key in _E2E_KEYS and not re.fullmatch(rf"({_SLOT},? ?)+", str(record[key])))
        or (key == "input_text" and "column_header" not in str(record[key]))
        or (key == "input" and "gem_id" not in record)
    )
    return "" if is_only_alike else key


def unpack(record: Any, place: str) -> Record:
    """The record with a header for each fact. None is an empty record."""
    if record is None:
        return {}
    if not isinstance(record, Mapping):
        raise InputError(f'{place}: expected a record such as {{"name": "Ann Lee"}}, not {type(record).__name__}')
    key = table_key(record)
    if not key:
        return record
    rest = {name: cell for name, cell in record.items() if name not in (key, *_NO_FACTS[key].split())}
    try:
        facts = _facts(key, record[key])
        if "target_text" in rest:  # wiki_bio has a paragraph, and the paper keeps its first sentence
            rest["target_text"] = rest["target_text"].strip().partition("\n")[0]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{place}: {key!r} is not as its data set has it. Save that as JSON, not as CSV") from None
    table: dict[str, list[Any]] = {}
    for header, value in facts:
        name = attribute_name(header)
        values = table.setdefault(f"{name} value" if name in rest else name, [])
        if name and value not in values:
            values.append(value)
    return table | rest


def _facts(key: str, packed: Any) -> _Facts:
    if key == "input_text":
        return list(zip(packed["table"]["column_header"], packed["table"]["content"], strict=True))
    if key in _E2E_KEYS:
        return re.findall(_SLOT, packed)
    triples = packed["mtriple_set"][0] if key == "modified_triple_sets" else packed
    return _from_triples(list(map(_triple, triples)))


def _triple(item: Any) -> list[str]:
    """Three items, an object with their roles, or "a | b | c"."""
    if isinstance(item, Mapping):
        item = item["subject"], item["property"], item["object"]
    parts = item.split(" | ", 2) if isinstance(item, str) else item
    # DBpedia writes Jacob_Bundsgaard and "Aarhus, Denmark"@en.
    return [re.sub(r'^"(.*)"(@[\w-]+|\^\^.*)?$', r"\1", part.strip()).replace("_", " ") for part in parts]


def _from_triples(triples: list[list[str]]) -> _Facts:
    """The first subject is the name. A fact about an object is named by the path there, as in `club ground`."""
    objects = {value for _, _, value in triples}
    paths = {"[TABLECONTEXT]": ""}  # DART's subject for a table's title
    facts, names = [], 0
    while triples:
        # What follows on from the facts so far comes first, and then a subject that no triple leads to.
        triple = min(triples, key=lambda triple: (triple[0] not in paths, triple[0] in objects))
        triples.remove(triple)
        subject, predicate, value = triple
        if subject not in paths:
            names += 1
            paths[subject] = f"name {names}" if names > 1 else ""
            facts.append((paths[subject] or "name", subject))
        facts.append((f"{paths[subject]} {predicate.strip('[]')}", value))
        paths.setdefault(value, predicate.strip("[]"))
    return facts
