"""Tables that are packed into one field: those of the data sets in docs/data.md, and lists of names with values."""

import re
from collections.abc import Mapping
from typing import Any

from own_tables.records import Record, flatten, is_list
from plumbing.console import InputError
from plumbing.files import attribute_name

_Facts = list[tuple[str, Any]]
_GEM = "gem_id gem_parent_id "
_NO_FACTS = {  # for the key that holds a data set's table, the keys that it keeps beside it
    "input_text": "",  # wiki_bio
    "tripleset": _GEM + "dart_id subtree_was_extended target_sources",  # DART
    "modifiedtripleset": "category dbpedialinks links originaltriplesets shape shape_type size xml_id",  # WebNLG
    "modified_triple_sets": "2017_test_category test_category category dbpedia_links links eid original_triple_sets "
    "shape shape_type size",  # web_nlg
    "input": _GEM + "category webnlg_id",  # GEM's WebNLG
    "meaning_representation": _GEM,  # GEM's E2E
    "mr": "orig_mr fixed",  # E2E
}
_SENTENCES = {"annotations": "text", "lexicalisations": "lex", "lex": "text"}  # beside it: who wrote it, and how well
_E2E = "mr", "meaning_representation"
_SLOT = r"(\w[\w ]*)\[([^\[\]]*)\]"  # name[The Mill]
_NAME = re.compile(r"(.* )?(name|key|attribute|property|field|slot|label|header|trait type)|type")
_VALUE = re.compile(r"(.* )?(values?|val|options?)")


def table_key(record: Record) -> str:
    """The key that holds the table, if this is a record of a known data set."""
    others = {  # anybody may have such a key, so more must fit
        "input_text": "column_header" in str(record.get("input_text")),
        "input": "gem_id" in record,
    } | {key: re.fullmatch(rf"({_SLOT},? ?)+", str(record.get(key))) for key in _E2E}
    return next((key for key in _NO_FACTS if key in record and others.get(key, True)), "")


def unpack(record: Any, place: str) -> Record:
    """The record with a header for each fact."""
    if not isinstance(record, Mapping):
        raise InputError(f'{place}: expected a record such as {{"name": "Ann Lee"}}, not {type(record).__name__}')
    if not all(isinstance(cell, str) for cell in record.values()):
        list(flatten(record, place))  # refuses what is past the limits
    if not (key := table_key(record)):
        return _with_named_values(record, place)
    rest = {name: cell for name, cell in record.items() if name not in (key, *_NO_FACTS[key].split())}
    try:
        facts = _facts(key, record[key])
        for name in rest.keys() & _SENTENCES:
            cell, inner = rest[name], _SENTENCES[name]
            rest[name] = {inner: cell[inner] if isinstance(cell, Mapping) else [each[inner] for each in cell]}
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{place}: {key!r} is not as its data set has it. Save that as JSON, not as CSV") from None
    if key == "input_text" and isinstance(rest.get("target_text"), str):  # the paper keeps only the first sentence
        rest["target_text"] = rest["target_text"].strip().partition("\n")[0]
    table: dict[str, list[Any]] = {}
    for name, value in facts:
        if name := attribute_name(name):
            values = table.setdefault(f"{name} value" if name in rest else name, [])
            values += [value] * (value not in values)
    return table | rest


def _facts(key: str, packed: Any) -> _Facts:
    if key == "input_text":
        return list(zip(packed["table"]["column_header"], packed["table"]["content"], strict=True))
    if key in _E2E:
        return re.findall(_SLOT, packed)
    triples = packed["mtriple_set"][0] if key == "modified_triple_sets" else packed
    return _from_triples([_triple(each) for each in triples])


def _triple(item: Any) -> list[str]:
    """Three items, an object with their roles, or "a | b | c"."""
    if isinstance(item, Mapping):
        item = item["subject"], item["property"], item["object"]
    parts = item.split(" | ", 2) if isinstance(item, str) else item
    # DBpedia writes Jacob_Bundsgaard and "Aarhus, Denmark"@en.
    return [re.sub(r'^"(.*)"(@[\w-]+|\^\^.*)?$', r"\1", part.strip()).replace("_", " ") for part in parts]


def _from_triples(triples: list[list[str]]) -> _Facts:
    """The first subject is the name. A fact about an object is named by the way there, as in `club ground`."""
    objects = {value for _, _, value in triples}
    ways = {"[TABLECONTEXT]": ""}  # DART's subject for a table's title
    facts, waiting, names = [], list(triples), 0
    while waiting:
        # What follows on from the facts so far comes first, and then a subject that no triple leads to.
        triple = min(waiting, key=lambda triple: (triple[0] not in ways, triple[0] in objects))
        waiting.remove(triple)
        subject, predicate, value = triple
        if subject not in ways:
            names += 1
            ways[subject] = f"name {names}" if names > 1 else ""
            facts.append((ways[subject] or "name", subject))
        facts.append((f"{ways[subject]} {predicate.strip('[]')}", value))
        ways.setdefault(value, predicate.strip("[]"))
    return facts


def _with_named_values(record: Record, place: str) -> Record:
    """{"specs": [{"name": "size", "value": 5, "unit": "cm"}]} has the facts `size` and `size unit`."""
    unpacked: dict[str, Any] = {}
    for key, cell in record.items():
        if not is_list(cell):
            unpacked[key] = _with_named_values(cell, place) if isinstance(cell, Mapping) else cell
        elif key in ("table", "rows") and any(map(is_list, cell)):
            raise InputError(f"{place}: {key!r} holds a whole table of rows. Save a sentence's cells as one record")
        else:
            for name, value in (fact for item in cell for fact in _named_value(item) or [(key, item)]):
                is_taken = name != key and name in record
                unpacked.setdefault(f"{key} {name}" if is_taken else name, []).append(value)
    return unpacked


def _named_value(item: Any) -> _Facts:
    """The facts of an object that holds an attribute's name and its value, or none."""
    keys = sorted(item, key=lambda key: key == "type") if isinstance(item, Mapping) else []  # "name" goes before it
    name, value = (next((k for k in keys if its.fullmatch(attribute_name(str(k)))), None) for its in (_NAME, _VALUE))
    if not (name and value and isinstance(item[name], str) and item[name].strip()):
        return []
    return [(item[name] if key == value else f"{item[name]} {key}", item[key]) for key in keys if key != name]
