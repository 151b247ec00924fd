"""Tables that data sets pack into one field: triples, names beside values, and E2E's `name[…], food[…]`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from plumbing.console import InputError
from plumbing.tables.records import Record, Warn, attribute_name, flatten, has_name, is_list

_Facts = list[tuple[str, Any]]
_PACKED = r"triple ?s|\btriple$|\b(input|rdf|mr|meaning)\b"  # how such a field is named
_LISTED = rf"{_PACKED}|\b(table|infobox|facts|attributes|properties|specs|fields|slots|graph)\b"
_NAMES = r"(column header|header|column|key|name|attribute|property|field|slot|label)s?"
_ROLES = ("subject", "property", "object"), ("subject", "predicate", "object"), ("head", "relation", "tail")
_BOOKKEEPING = (  # what WebNLG, DART, E2E, GEM and wiki_bio keep beside a table
    r"(.* )?(e?id|category|row number|context|links|dbpedialinks)|size|shape( type)?|subtree was extended"
    r"|target sources|fixed|prefix"
)


def unpack(record: Record, place: str, warn: Warn) -> Record:
    """The record with a header for each fact of such a field. Any other record is returned as it is."""
    if all(isinstance(cell, str) and "[" not in cell and " | " not in cell for cell in record.values()):
        return record
    list(flatten(record, place))  # refuses what is past the limits
    fields = dict(_fields(record, ""))
    is_named = has_name(fields)
    found = {name: facts for name in fields if (facts := _facts(name, fields, is_named, place))}
    if not found:
        return record
    # The sentences were written for the corrected table, and not for the original or for DBpedia's links.
    chosen = [name for name in found if not re.search("orig|links", name)] or list(found)
    unpacked = {*found, *(_values_of(name, fields) for name in found)}
    rest = {name: cell for name, cell in fields.items() if name not in unpacked}
    is_data_set = re.search(f"{_PACKED}|column header", chosen[0]) and not is_named
    if is_data_set and (dropped := [name for name in rest if re.fullmatch(_BOOKKEEPING, name)]):
        warn(place, f"the table is read from {chosen[0]!r}, and these are no facts: {', '.join(dropped)}")
        rest = {name: cell for name, cell in rest.items() if name not in dropped}
    if "column header" in chosen[0] and "\n" in str(rest.get("target text")).strip():
        warn(place, "only the first sentence of 'target text' is kept, as in the paper")
        rest["target text"] = str(rest["target text"]).strip().partition("\n")[0]
    table: dict[str, list[Any]] = {}
    for name, value in (fact for field in chosen for fact in found[field]):
        name = attribute_name(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))  # birthPlace
        if name and str(value) not in map(str, [rest.get(name), *table.get(name, [])]):
            table.setdefault(f"{name} value" if name in rest else name, []).append(value)
    return table | rest


def _fields(record: Record, above: str) -> Iterator[tuple[str, Any]]:
    """Nested keys are joined, and lists stay whole."""
    for key, value in record.items():
        name = attribute_name(f"{above} {key}".replace(".", " "))
        yield from _fields(value, name) if isinstance(value, Mapping) else [(name, value)]


def _facts(name: str, fields: Record, is_named: bool, place: str) -> _Facts:
    value = fields[name]
    # Beside a name, "input: USB | HDMI | VGA" is one fact.
    may_be_whole = not is_named or re.search(r"triple ?s|^mr$|^meaning", name)
    if isinstance(value, str):
        return _written_facts(name, value.strip(), place) if may_be_whole else []
    if not (is_list(value) and len(value)):
        return []
    if values := _values_of(name, fields):
        if len(value) != len(fields[values]):
            raise InputError(f"{place}: {name!r} has {len(value)} names and {values!r} {len(fields[values])} values")
        if not any(map(is_list, fields[values])):
            return list(zip(map(str, value), fields[values], strict=True))
    if is_list(value[0]) and len(value[0]) and _triple(value[0][0]):  # WebNLG lists sets of triples
        value = value[0]
    is_table = re.search(r"\b(table( array)?|grid|rows)$", name)
    if may_be_whole and all(triples := [_triple(item) for item in value]) and not (is_table and is_list(value[0])):
        if re.search(_LISTED, name) or all(
            subject[:1].isalpha() and verb[:1].isalpha() for subject, verb, _ in triples
        ):
            return _from_triples(triples)
    if re.search(_LISTED, name) and all(pairs := [_pair(item) for item in value]):
        return [(str(attribute), cell) for attribute, cell in pairs]
    if is_table and (is_list(value[0]) or isinstance(value[0], Mapping) and len(value) > 1):
        raise InputError(
            f"{place}: {name!r} holds a whole table of rows, a grid of cells as in ToTTo, which is not read. "
            "Save the cells that a sentence is about as one record, with their column headers as its keys"
        )
    if re.search("triple ?s", name) and not is_named:
        raise InputError(f"{place}: {name!r} holds triples, and not each is a subject, a property and an object")
    return []


def _written_facts(name: str, text: str, place: str) -> _Facts:
    is_packed = re.search(_PACKED, name)
    if re.fullmatch(r"(\w+\()?(\w[\w ]*\[[^\[\]]*\](, ?|\)?$))+", text):
        facts = re.findall(r"(\w[\w ]*)\[(.*?)\]", text)
        if is_packed or len(facts) > 1:
            return [("act", act) for act in re.findall(r"^(\w+)\(", text)] + facts
    if re.search(rf"{_PACKED}|^table$", name) and re.match(r"""[\[{]+\s*(['"]|array\()""", text):
        raise InputError(f"{place}: {name!r} holds a nested table written as text. Save the data as JSON Lines")
    triples = [_triple(part) for part in re.split("&&|\n", text)]
    return _from_triples(triples) if is_packed and all(triples) else []


def _values_of(name: str, fields: Record) -> str:
    """The list of values that goes with a list of names, if this is one."""
    names = re.fullmatch(rf"(.*?)\b{_NAMES}", name)
    partners = [names[1] + word for word in ("content", "values", "value", "cells")] if names else []
    return next((partner for partner in partners if is_list(fields.get(partner))), "")


def _pair(item: Any) -> list[Any]:
    """["colour", "blue"] or {"name": "colour", "value": "blue"}. A number is no name."""
    if isinstance(item, Mapping) and "value" in item:
        item = [*(item[key] for key in item if re.fullmatch(_NAMES, str(key))), item["value"]]
    is_pair = is_list(item) and len(item) == 2 and isinstance(item[0], str) and item[0][:1].isalpha()
    return list(item) if is_pair else []


def _triple(item: Any) -> list[str]:
    """Three items, an object with their roles, or "a | b | c"."""
    if isinstance(item, Mapping):
        item = next(([item[role] for role in roles] for roles in _ROLES if all(role in item for role in roles)), [])
    parts = item.split(" | ") if isinstance(item, str) else item
    if not (is_list(parts) and len(parts) == 3) or any(is_list(part) or isinstance(part, Mapping) for part in parts):
        return []
    # DBpedia writes Jacob_Bundsgaard and "Aarhus, Denmark"@en.
    return [re.sub(r'^"(.*)"(@[\w-]+|\^\^.*)?$', r"\1", str(part).strip()).replace("_", " ") for part in parts]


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
