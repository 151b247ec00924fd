"""Files as people save them."""

import csv
import errno
import gzip
import io
import json
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest

from conftest import box_line
from experiment import corpus
from plumbing import files
from plumbing.console import InputError
from plumbing.tables import rows as tables
from plumbing.tables.rows import read_tables

INPUTS = Path(__file__).parent / "fixtures" / "inputs"
SAVED, PUBLIC = INPUTS / "saved", INPUTS / "public"


def read(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tables(name)


def test_the_clean_file():
    people = read_tables(INPUTS / "people.csv")
    assert [table["name"] for table in people] == ["Zoë Marchetti", "Oluwaseun Adekoya", "Þóra Lindqvist", "Bao Tran"]
    assert people[0]["birth place"] == "Turin, Italy" and people[2]["known for"] == "Winter: A Memoir"
    assert people[3] == {"name": "Bao Tran", "nationality": "Vietnamese", "occupation": "chemist"}


@pytest.mark.parametrize("path", sorted(INPUTS.rglob("same-*")), ids=lambda path: path.name)
def test_the_same_file_saved_otherwise(path):
    people = read_tables(INPUTS / "people.csv")
    assert read_tables(path) == people
    assert read(path.read_bytes(), "no-suffix") == people


def test_the_samples_that_differ_from_the_clean_file():
    people = read_tables(INPUTS / "people.csv")
    for name in "empty-record.jsonl", "null-record.jsonl":
        assert read_tables(SAVED / name) == [people[0], {}, *people[1:]]
    assert read_tables(SAVED / "pandas-one-column.csv") == [{"name": table["name"]} for table in people]
    heights = read_tables(SAVED / "semicolon-header-comma.csv")
    assert len(heights) == 4 and heights[0] == {"name": "Zoë Marchetti", "height, m": "1,68"}
    people[2]["known for"] = '"Winter" and other memoirs'
    assert read_tables(SAVED / "quote-leading.tsv") == people


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("error-extra-cell.csv", "line 3 has 4 cells and the header has 3"),
        ("error-cut-short.jsonl", "line 2: not valid JSON"),
        ("saved/error-no-header.csv", "line 1: the header is missing"),
        ("saved/error-html.xls", "is HTML"),
        ("saved/quote-stray.tsv", "line 2: a quote opens a cell"),
        ("public/06-cell-grid.jsonl", "line 1: 'table' holds a whole table of rows, a grid of cells as in ToTTo"),
    ],
)
def test_broken_samples(name, message):
    with pytest.raises(InputError, match=f"{name}[,:] {message}"):
        read_tables(INPUTS / name)


def random_tables(random):
    words = [
        "Zoë",
        "北京",
        "😀",
        "a,b",
        "x;y",
        "p|q",
        '"quoted"',
        "it's",
        "12:30",
        "1.80",
        "007",
        "Null",
        "{",
        "\\",
        "<b>",
    ]
    names = ["name", *random.sample(["birth date", "größe", "club", "a", "note 2"], random.randint(1, 4))]

    def cell():
        return " ".join(random.choices(words, k=random.randint(1, 3)))

    rows = [{n: cell() for n in names if n == "name" or random.random() < 0.8} for _ in range(random.randint(1, 6))]
    return names, rows


@pytest.mark.parametrize("form", [",", ";", "\t", "|", "json", "jsonl", "box"])
def test_random_tables_are_read_back_equal(form):
    for seed in range(100):
        random = Random(seed)
        names, rows = random_tables(random)
        if form == "json":
            text = json.dumps(rows, indent=random.choice([None, 2]), ensure_ascii=seed % 2)
        elif form == "jsonl":
            text = "".join(json.dumps(dict.fromkeys(names) | row, ensure_ascii=seed % 2) + "\n" for row in rows)
        elif form == "box":
            text = "".join(box_line(row) + "\timage:<none>\n" for row in rows)
        else:
            out, quoting = io.StringIO(), random.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
            writer = csv.DictWriter(out, names, delimiter=form, lineterminator="\n", quoting=quoting)
            writer.writeheader()
            writer.writerows(rows)
            text = out.getvalue()
        text = text.replace("\n", random.choice(["\n", "\r\n", "\r"]))
        assert read(text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])), "t.txt") == rows, seed


@pytest.mark.parametrize(
    "text",
    [
        "People of 2020\n\nName,Birth_Date\nAl,1 May\n",
        "People,,\n,,\n,NAME,birth-date\n,,\n,Al,1 May\n",
        "sep=;\nname;birth date\nAl;1 May",
        ' name , birth date ,\n "Al" , 1\u00a0May ,\n',
        ",name,birth date\n0,Al,1 May\n",
        'name,birth date\nAl,"1\nMay"\n',
        '{"people": [{"name": "Al", "birth": {"date": "1 May"}, "x": null, "y": NaN}]}',
    ],
)
def test_untidy_forms(text):
    assert read(text) == [{"name": "Al", "birth date": "1 May"}]


@pytest.mark.parametrize(
    "text",
    [
        "People:\n\nname | age\n:-|-:\nAl | 5\nBo | 7\n\nThat is all.\n",
        "|name|age|\n|-|-|\n|Al|5|\n\n|name|age|\n|---|---|\n|Bo|7|\n",
        " name | age\n------+-----\n Al   | 5\n Bo   | 7\n(2 rows)\n",
        "+------+-----+\n| name | age |\n+------+-----+\n| Al   | 5   |\n| Bo   | 7   |\n+------+-----+\n",
        "|    | name | age |\n|---:|:-----|----:|\n|  0 | Al   |   5 |\n|  1 | Bo   |   7 |",
        "+----+---+\n|name|age|\n+====+===+\n|Al  |5  |\n+----+---+\n|Bo  |7  |\n+----+---+\n",
        "```csv\nname,age\nAl,5\nBo,7\n```\n",
        '```json\n[{"name": "Al", "age": 5}, {"name": "Bo", "age": 7}]\n```',
        'name,age\nAl,5\n\ufeff"Age","NAME"\n7,Bo\n',
        "People\nname,age\nAl,5\nPeople\nname,age\nBo,7\n",
        ",Unnamed: 0.1,Unnamed: 0,name,age\n0,0,0,Al,5\n1,1,1,Bo,7\n",
        "name,age,a,b,c,d\nAl,5,#N/A,n/a,<NA>,\\N\nBo,7, NaN ,null,None,NaT\n",
        '{"name": "Al", "age": 5, "a": "N/A"}\n\ufeff{"Unnamed: 0": 1, "name": "Bo", "age": 7}',
        '{"name": ["Al", "Bo"], "age": [5, 7]}',
        '{"3": {"name": "Al", "age": 5}, "1": {"name": "Bo", "age": 7}}',
        '{"columns": ["name", "age"], "index": [0, 1], "data": [["Al", 5], ["Bo", 7]]}',
        '{"ok": true, "reply": {"page": 1, "people": [{"name": "Al", "age": 5}, {"name": "Bo", "age": 7}]}}',
        '{"title": "All", "links": [{"to": "x"}], "data": [{"name": "Al", "age": 5}, {"name": "Bo", "age": 7}]}',
        "Spring list,2026,\nname,age,note\nAl,5,\nBo,7,\n",
        "Spring list;2026\nname;age\nAl;5\nBo;7\n",
        "Title,People,\nSaved by,Cy,\nname,age,note\nAl,5,\nBo,7,\n",
        "Spring | 2026\n\n|name|age|\n|-|-|\n|Al|5|\n\n|Bo|7|\n\nSource: us | them\n",
        "|name|age|\n|-|-|\n|Al|5|\n|Bo|7|\nAges may vary | ask.\n",
        "name | age\n--|--\nAl | 5\nBo | 7\n\nAges may vary | ask.\n",
        "|**name**|_age_|\n|-|-|\n|***Al***|`5`|\n|[**Bo**](b_(c).md)|~~6~~ 7|\n",
        '{"title": "All", "people": [{"name": "Al", "age": 5}, {"name": "Bo", "age": 7}]}',
        '{"name": "All", "results": [{"name": "Al", "age": 5}, {"name": "Bo", "age": 7}]}',
        "_1:stub\tname_1:Al\tage_1:5\n-_1:x\t:y\tname_1:Bo\tage_1:7\t___2:z\n",
    ],
)
def test_other_spellings_of_two_tables(text):
    assert read(text) == [{"name": "Al", "age": "5"}, {"name": "Bo", "age": "7"}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,town\nNan,Null\n", [{"name": "Nan", "town": "Null"}]),
        ("name_1:nan\ta_1:n/a\n", [{"name": "nan", "a": "n/a"}]),
        ("name,age\nNA,NA\nAl,5\n", [{}, {"name": "Al", "age": "5"}]),
        (",name\n0,\n1,Al\n", [{}, {"name": "Al"}]),
        ('null\n{"name": "Al"}\n', [{}, {"name": "Al"}]),
        ('[null, {}, {"name": "Al"}]', [{}, {}, {"name": "Al"}]),
        ("town,2019,2020\nRome,5,1000\n", [{"town": "Rome", "2019": "5", "2020": "1000"}]),
        ("town,2019\nRome,1950\nPisa,7\n", [{"town": "Rome", "2019": "1950"}, {"town": "Pisa", "2019": "7"}]),
        ("name|a\n-|-\nAl|1\n", [{"name": "-", "a": "-"}, {"name": "Al", "a": "1"}]),
        ("name;size, w, h\nAl;1,5 by 2,5\n", [{"name": "Al", "size, w, h": "1,5 by 2,5"}]),
        ("name\tcity,land\nAl\tRome,Italy\n", [{"name": "Al", "city,land": "Rome,Italy"}]),
        ('name\tnote\nAl\t"one\ntwo"\n', [{"name": "Al", "note": "one two"}]),
        ('name|size\n"Big" Al|12"\n', [{"name": '"Big" Al', "size": '12"'}]),
        ('|name|a|\n|-|-|\n|"Al|x \\| y|\n', [{"name": '"Al', "a": "x | y"}]),
        ('name,note\nAl,"a|b\n-|-\n1|2"\n', [{"name": "Al", "note": "a|b -|- 1|2"}]),
        ('{"name": "Al", "clubs": [["Roma", "left", "12"]]}', [{"name": "Al", "clubs": "Roma, left, 12"}]),
        ('{"item": "Box", "sizes": [[1, 2, 3]]}', [{"item": "Box", "sizes": "1, 2, 3"}]),
        ("name,input\nAmp,USB | HDMI | VGA\n", [{"name": "Amp", "input": "USB | HDMI | VGA"}]),
        ("name,triples\nAl,5\n", [{"name": "Al", "triples": "5"}]),
        ("name,a\nAT&T; 2*3*4,x < y_z_ <b>\n", [{"name": "AT&T; 2*3*4", "a": "x < y_z_ <b>"}]),
        ("|name|a|\n|-|-|\n|2*3*4|a_b_c \\*x\\*|\n", [{"name": "2*3*4", "a": "a_b_c *x*"}]),
        ("name,a\n'Tis,C:\\new\n", [{"name": "'Tis", "a": "C:\\new"}]),
        ('{"name": "Al", "clubs": [{"town": "A"}, {"town": "B"}]}', [{"name": "Al", "clubs town": "A, B"}]),
    ],
)
def test_what_only_looks_like_a_fault(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("name,land\nAl,NA\nBo,NA\n", "line 2 (and 1 more): NA is read as an empty cell"),
        ("name,age\nAl,5\n,\nBo,7\n", "line 3: an empty row is skipped"),
        ("|a|b|\n|-|-|\n|1|2|\n\nSee | us\n", "line 5: this is taken for a note"),
        ("name,age\nAl\n", "line 2: fewer cells than the header"),
        ('name,size\nAl,"big\nBo,12"\n', "line 2: a quote opens a cell that takes in the lines below"),
        ('name\tsize\nAl\t"big\nBo\t12\n', "line 2: a quote is not closed"),
    ],
)
def test_a_guess_gets_one_warning(text, warning, capsys):
    read(text)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"warning: t.csv, {warning}")


def test_arrays_are_lists_and_what_pandas_lacks_is_empty():
    class NAType:  # pandas.NA, which is neither equal nor unequal to anything
        def __ne__(self, other):
            raise TypeError("boolean value of NA is ambiguous")

    record = {"a": np.array(["x", "y"]), "b": np.array([[1.8, np.nan]], "float32"), "c": np.array([]), "d": NAType()}
    record |= {"e": np.int64(3), "f": np.datetime64("NaT"), "g": [NAType(), "z"]}
    assert tables.clean(record, "") == {"a": "x, y", "b": "1.8", "e": "3", "g": "z"}


def test_json_values_read_as_the_same_cells_would():
    assert read('{"a": 1.80, "b": 0, "c": false, "d": ["x", 2]}') == [
        {"a": "1.80", "b": "0", "c": "false", "d": "x, 2"}
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ": holds no tables"),
        ("name,age\n", ": holds no tables"),
        ("{}\nnull\n", ": holds no tables"),
        ("Kettle;$12.50;yes;yes\nPan;$9.00;no;yes\n", ", line 1: the header is missing"),
        ("Al,,1971-05-03\nBo,x,1988-10-02\n", ", line 1: the header is missing"),
        ("<!DOCTYPE html>\n<p>a,b", ": is HTML"),
        ('<?xml version="1.0"?>\n<Workbook>', ": is XML"),
        ("- name: Al\n  age: 5\n", ": is YAML"),
        ("|a|b|\n|---|---|\n|1|2|\n\n|c|d|\n|---|---|\n", ", line 6: a second table"),
        ('{"Al": {"age": 5}, "Bo": {"age": 7}}', ": its keys could be rows or columns"),
        ('{"men": [{"a": 1}], "women": [{"a": 2}]}', ": both 'men' and 'women' hold records"),
        ('[{"a": 1},\n{"a": 2}', ", line 2: not valid JSON: the list is not closed"),
        ("name,Name\na,b\n", ", line 1: the attribute 'name' appears twice"),
        ('name,age\na,1\n"b,2\nc,3\n', ", line 3: a quote is not closed"),
        ("name,,age\na,b,1\n", ", line 2: column 2 holds 'b' but has no name"),
        (b"PK\3\4\0\0\0", ": not a text file"),
        ("name,a\né,1\n".encode() + b"\xff,2", ", line 3: not valid UTF-8"),
        (",Al,Bo\nage,5,7\n", ", line 2: column 1 holds 'age' but has no name in the header. If attributes run down"),
        ("name,2020\nAl,x,y\nBo,7\n", ", line 2 has 3 cells and the header has 2"),
        ('{"table": [["Year", "Work", "Hall"], ["2011", "a", "b"]]}\n{}', ", line 1: 'table' holds a whole table of"),
        ('[{"title": "x", "table": {"header": ["a"], "rows": [["b"]]}}]', ", record 1: 'table rows' holds a whole"),
        ('[{"triples": [["a", "b", "c", "d"]]}]', ", record 1: 'triples' holds triples, and not each is"),
        ('[{"column_header": ["a", "b"], "content": ["c"]}]', ", record 1: 'column header' has 2 names and"),
        ("tripleset,text\n[['a' 'b' 'c']],x\n", ", line 2: 'tripleset' holds a nested table written as text"),
        ('{"a": 1}\n[1]', ", record 1: expected a record"),
        ('{"a": "\\ud800"}', ", line 1: 'a' holds half of a Unicode character"),
        ("name_1:al\tbo\n", ", line 1, item 2: 'bo' is not of the form"),
        ("name,a\n" + "x" * 200_000 + ",1", ", line 2: a cell is longer than the limit"),
        (json.dumps({"a": "x" * 100_001}), ", line 1: 'a' is longer than the limit"),
        ('{"a":' * 12 + "1" + "}" * 12, ", line 1: nested deeper than the limit"),
        ("[" * 100_000, ", line 1: nested deeper than the limit"),
        (json.dumps({f"a{i}": 1 for i in range(2000 + 1)}), ", line 1: more than the limit"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_is_broken_names_the_file_the_place_and_the_cause(content, message):
    with pytest.raises(InputError) as error:
        read(content)
    assert str(error.value).startswith(f"t.csv{message}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252"])
def test_short_texts_are_read_back_in_every_encoding(encoding):
    words = ["Zoë", "€5", "£20", "©", "Ørsted", "25°C", "“x”", "Al", "charset=cp1252"]
    marks = [""] if encoding == "cp1252" else ["", "\ufeff"]
    if encoding != "cp1252":
        words += ["北京", "😀", "Иван", "ไทย"]
    for seed in range(200):
        random = Random(seed)
        text = "name\n" + "\n".join(random.choices(words, k=random.randint(0, 4)))
        Path("t").write_bytes((random.choice(marks) + text).encode(encoding))
        assert files.read_text("t") == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name\nZoë\nÞóra".encode()[:-3], "line 3: not valid UTF-8"),
        ("name\n“Zoë”\n".encode() + "Zoë".encode("cp1252"), "line 3: not valid UTF-8"),
        ("name\nZoë".encode("utf-16")[:-1], "not a text file, or a damaged one"),
        (gzip.compress(b"name\nAl\n", mtime=0), "not a text file"),
        (bytes(64), "not a text file"),
    ],
    ids=range(5),
)
def test_damaged_text_is_never_read_as_other_letters(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit of 10 bytes"):
        read("name,age\nal,100\n")


def test_box_and_summary_files_saved_on_windows(data_folder):
    clean = corpus.find("humans", data_folder)
    for i, path in enumerate(sorted(data_folder.rglob("*.*"))):
        text = path.read_text().replace("\n", " \r\n") + "\r\n" * i
        path.write_bytes(text.encode(["utf-16", "utf-8-sig"][i % 2]))
    assert corpus.find("humans", data_folder) == clean


def test_held_out_tables_take_all_their_sentences():
    Path("p.csv").write_text("name,Text\n" + "".join(f"n{i % 20},s{i}\n" for i in range(40)))
    found = corpus.from_pairs("p.csv", "text")
    assert found.test == [({"name": "n9"}, ["s9", "s29"]), ({"name": "n19"}, ["s19", "s39"])]
    assert len(found.train) == 36 and not any(table["name"] in ("n9", "n19") for table, _ in found.train)


def test_a_list_of_sentences_is_several_references():
    records = [json.loads(line) for line in (SAVED / "reference-list.jsonl").read_text("utf-8").splitlines()]
    cases = corpus.group(corpus.read_pairs(SAVED / "reference-list.jsonl", "text"))
    assert cases == list(zip(read_tables(INPUTS / "people.csv"), [record["text"] for record in records], strict=True))
    Path("p.csv").write_text("name,text\nAl,\"['Al is.', 'Al was.']\"\n")
    with pytest.raises(InputError, match="line 2: 'text' holds a list written as text"):
        corpus.read_pairs("p.csv", "text")


def test_the_column_of_sentences_is_suggested():
    with pytest.raises(InputError, match="The column 'description' looks like sentences"):
        corpus.read_pairs(Path(__file__).parent.parent / "examples/products/train.csv", "text")
    Path("p.csv").write_text("name,note,blurb\nAl,This note is long but quotes nothing.,Al is a poet.\n")
    with pytest.raises(InputError, match="The column 'blurb'"):
        corpus.read_pairs("p.csv", "text")
    with pytest.raises(InputError, match="holds sentences. Give --text-column one of: name, birth date"):
        corpus.read_pairs(INPUTS / "people.csv", "text")


# The shapes of public data sets. The people are made up.

ORLA = {"name": "Orla Venmark", "birth date": "3 May 1971", "birth place": "Tromso"}
SAID = ["Orla Venmark was born in Tromso.", "Orla Venmark was born on 3 May 1971."]
TRIPLES = [["Orla_Venmark", "birthDate", '"3 May 1971"@en'], ["Orla_Venmark", "BIRTH_PLACE", "Tromso"]]
BARS = [" | ".join(triple) for triple in TRIPLES]
ROLES = [dict(zip(("subject", "property", "object"), triple, strict=True)) for triple in TRIPLES]
MR = "name[Orla Venmark], birthDate[3 May 1971], birthPlace[Tromso]"
INFOBOX = {"column_header": ["name", "birth_date", "", "birth_place"], "row_number": [1] * 4}
INFOBOX["content"] = ["Orla Venmark\n", "3 May 1971", "stub", "Tromso"]
DATA_SETS = {  # a record, the column of its sentences, and how many there are
    "wiki_bio": ({"input_text": {"table": INFOBOX, "context": "x"}, "target_text": "\n".join(SAID)}, "target_text", 1),
    "flat wiki_bio": ({f"input_text.table.{key}": INFOBOX[key] for key in INFOBOX} | {"text": SAID}, "text", 2),
    "DART": (
        {
            "tripleset": TRIPLES,
            "subtree_was_extended": False,
            "annotations": [{"source": "x", "text": s} for s in SAID],
        },
        "annotations text",
        2,
    ),
    "DART by columns": (
        {"tripleset": TRIPLES, "annotations": {"source": ["x"] * 2, "text": SAID}},
        "annotations text",
        2,
    ),
    "WebNLG": (
        {
            "category": "Artist",
            "dbpedialinks": [{"subject": "a", "property": "sameAs", "object": "b"}],
            "lexicalisations": [{"comment": "good", "lex": sentence, "xml_id": "Id1"} for sentence in SAID],
            "originaltriplesets": {"originaltripleset": [ROLES[:1]]},
            "modifiedtripleset": ROLES,
            "shape": "NA",
            "size": "2",
            "xml_id": "Id1",
        },
        "lexicalisations lex",
        2,
    ),
    "web_nlg": (
        {
            "eid": "Id1",
            "original_triple_sets": {"otriple_set": [BARS[:1], BARS[1:]]},
            "modified_triple_sets": {"mtriple_set": [BARS]},
            "shape_type": "sibling",
            "lex": {"comment": ["good", "good"], "lid": ["Id1", "Id2"], "text": SAID},
        },
        "lex text",
        2,
    ),
    "GEM's WebNLG": ({"gem_id": "a-0", "input": BARS, "target": SAID[0], "references": SAID}, "target", 1),
    "GEM's E2E": (
        {"gem_id": "a-0", "meaning_representation": MR, "target": SAID[0], "references": SAID},
        "references",
        2,
    ),
    "cleaned E2E": ({"orig_mr": "name[Bo], food[Thai]", "mr": MR, "ref": SAID[0], "fixed": "1"}, "ref", 1),
    "joined triples": ({"prefix": "webNLG", "input_text": " && ".join(BARS), "target_text": SAID[0]}, "target_text", 1),
    "pairs": ({"table": list(ORLA.items()), "text": SAID}, "text", 2),
    "names and values": (
        {"name": ORLA["name"], "attributes": [{"name": k, "value": v} for k, v in ORLA.items()], "text": SAID},
        "text",
        2,
    ),
    "nested": (ORLA | {"sentences": [{"by": "x", "words": sentence} for sentence in SAID]}, "sentences words", 2),
}


@pytest.mark.parametrize(("record", "column", "count"), DATA_SETS.values(), ids=DATA_SETS)
def test_the_shapes_of_data_sets(record, column, count):
    for text in f"{json.dumps(record)}\n" * 2, json.dumps({"entries": [{"1": record}, {"2": record}]}):
        Path("p").write_text(text)
        assert corpus.read_pairs("p", column) == [(ORLA, sentence) for sentence in SAID[:count]] * 2
    assert tables.clean_all([record]) == read_tables("p")[:1]


def test_triples_about_other_subjects_keep_their_way_from_the_name():
    triples = [["Roma", "ground", "Olimpico"], ["[TABLECONTEXT]", "[TITLE]", "Cups"], ["Al", "club", "Roma"]]
    triples += [["Al", "club", "Pisa"], ["Bo", "club", "Pisa"], ["Al", "text", "Hi"]]
    assert read(json.dumps({"tripleset": triples, "text": "Al is."})) == [
        {"title": "Cups", "name": "Al", "club": "Roma, Pisa", "club ground": "Olimpico", "text value": "Hi"}
        | {"name 2": "Bo", "name 2 club": "Pisa", "text": "Al is."}
    ]


@pytest.mark.parametrize(
    ("name", "column", "count", "attributes"),
    [
        ("public/01-nested-references.json", "annotations text", 6, "name, born, city, job"),
        ("public/02-second-reference.jsonl", "target", 3, "name, born, city, job"),
        ("public/04-parallel-lists.jsonl", "target_text", 3, "name, birth date, birth place, occupation"),
        ("public/05-triples.json", "text", 3, "name, birth date, birth place, occupation"),
        ("saved/mr-column.csv", "ref", 3, "name, food, area"),
    ],
)
def test_samples_of_data_sets(name, column, count, attributes):
    pairs = corpus.read_pairs(INPUTS / name, column)
    assert (len(pairs), ", ".join(pairs[0].table)) == (count, attributes)
    assert pairs[0].table["name"] in pairs[0].sentence and not any("., " in sentence for _, sentence in pairs)


@pytest.mark.parametrize(
    ("header", "cell", "is_fact"),
    [
        ("ref_2", "A mug that we like.", False),
        ("SEO Description", "The Fenn Mug by Claybrook, now", False),
        ("references", "['It is a mug.', 'It is blue.']", False),
        ("blurb", "Claybrook makes the Fenn Mug.", False),
        ("copy", "the fenn mug by claybrook holds tea", False),
        ("reference", "AB 12 C 4", True),
        ("description", "blue mug with a handle", True),
        ("texture", "It is rough to the touch.", True),
        ("target audience", "People who drink tea.", True),
        ("care", "Wash the Fenn Mug by hand.", True),
        ("product name", "The Fenn Mug by Claybrook holds tea", True),
        ("image alt text", "Claybrook Fenn Mug in blue", True),
    ],
)
def test_further_sentences_are_no_facts(header, cell, is_fact, capsys):
    Path("p.csv").write_text(
        f'name,brand,{header},text\nFenn Mug,Claybrook,"{cell}",The Fenn Mug by Claybrook holds tea.'
    )
    found, name = corpus.from_pairs("p.csv", "text", hold_out=False), tables.attribute_name(header)
    assert list(found.train[0].table) == ["name", "brand", *[name] * is_fact]
    assert found.ignored == [name] * (not is_fact) and (name in capsys.readouterr().err) != is_fact


def test_rows_that_differ_only_in_an_id_are_one_table(capsys):
    found = corpus.from_pairs(PUBLIC / "03-row-ids.csv", "text")
    assert [len(case.references) for case in found.test] == [2] and found.ignored == ["id"]
    assert found.test[0].table["name"] not in [table["name"] for table, _ in found.train]
    assert "differ only in id" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("header", "cells", "said", "ignored"),
    [
        ("stamp", "a{}f", "", ["stamp"]),
        ("uuid,worker_id", "a{},w{}", "", ["uuid", "worker id"]),
        ("Variant SKU,batch id", "A-{},7", "", ["variant sku"]),
        ("order id", "10{}", " 10{}", []),
        ("date", "2020-01-1{}", " on 1{} January", []),
        ("cordless", "{:.0f}", "", []),
    ],
)
def test_what_counts_as_an_id(header, cells, said, ignored):
    rows = [
        f"n{i % 3},{cells.format(i / 6 if header == 'cordless' else i, i)},n{i % 3} is{said.format(i)}."
        for i in range(6)
    ]
    Path("p.csv").write_text("\n".join([f"name,{header},text", *rows]))
    assert corpus.from_pairs("p.csv", "text").ignored == ignored


def test_a_column_to_ignore_must_be_there_for_training_only():
    Path("p.csv").write_text("name,Image_URL,empty,text\nAl,a.png,,Al is.\nBo,b.png,,Bo is.\n")
    found = corpus.from_pairs("p.csv", "text", ignore=["image url", "EMPTY"])
    assert found.train == [({"name": "Al"}, "Al is.")] and found.ignored == ["image url", "empty"]
    with pytest.raises(InputError, match="p.csv: has no column 'sku' to ignore. It has: name, image url"):
        corpus.from_pairs("p.csv", "text", ignore=["SKU"])
    assert len(corpus.read_pairs("p.csv", "text", ["SKU"])) == 2


def test_a_fingerprint_knows_a_table_however_it_is_written():
    known = corpus.fingerprint({"name": "al", "birth place": "rome , italy"})
    assert corpus.fingerprint({"id": "7", "birthplace": "Rome, Italy", "name": "Al"}) == known
    assert corpus.fingerprint({"name": "al", "birth place": "rome"}) != known


def test_rows_without_a_sentence_are_left_out_with_a_count(capsys):
    pairs = corpus.read_pairs(PUBLIC / "07-variant-rows.csv", "Body (HTML)")
    assert [table["title"] for table, _ in pairs] == ["Fenn Mug", "Oru Lamp", "Tarn Rug"]
    warning = capsys.readouterr().err
    assert "2 of 5 rows without a sentence" in warning and warning.endswith("line 3\n")
    Path("p.csv").write_text("name,text\nAl,<p> </p>\nBo,N/A\nCy,Cy is.\n,It is.\n")
    assert corpus.read_pairs("p.csv", "text") == [({"name": "Cy"}, "Cy is.")]


def test_markup_becomes_plain_text():
    assert [sentence for _, sentence in corpus.read_pairs(PUBLIC / "08-markup.csv", "text")] == [
        "The Fenn Mug is stoneware & holds tea.",
        "The Oru Lamp is made of brass.",
        "The Tarn Rug is woven from wool. It lies flat.",
    ]
    expected = {"name": "Orla Venmark", "birth date": "3 May 1971", "occupation": "cellist, composer"}
    assert read_tables(PUBLIC / "14-markdown-markup.md") == [expected]
    cells = {
        '<meta charset="utf-8"><style>p {a: b}</style><P>It is <B>big</B>.</P><!-- x -->': "It is big.",
        "<ul>\\n<li>wool</li>\\n<li>silk</li></ul>": "wool, silk",
        "<del>$20</del> $15 &lt; $16 &#8211; 5 < 6": "$15 < $16 – 5 < 6",
        "<![if x]><p>One.<![]>\\n\\nTwo.": "One. Two.",
        "'0012": "0012",
        "'99": "'99",
        "A **big** [mug](mug.html).": "A big mug.",
    }
    assert read(json.dumps([{"a": cell} for cell in cells])) == [{"a": plain} for plain in cells.values()]


@pytest.mark.parametrize("name", ["16-titled.json", "16-note-below.md", "16-two-cell-title.csv"])
def test_titles_and_notes_are_no_tables(name):
    found = [(table["name"], table["colour"]) for table in read_tables(PUBLIC / name)]
    assert found == [("Fenn Mug", "blue"), ("Oru Lamp", "brass")]


def test_pairs_on_their_side_are_named_so():
    with pytest.raises(InputError, match="on its side: attributes run down the first column"):
        corpus.read_pairs(PUBLIC / "09-transposed.csv", "occupation")


@pytest.mark.parametrize("separator", ",;\t")
def test_a_sheet_holds_no_formula_however_it_is_split_and_reads_back_equal(separator):
    random = Random(0)
    cells = ["".join(random.choices("=+-@';,\t\n\" a1", k=random.randint(1, 6))) for _ in range(2000)]
    cells = ["Snow;=1+1", *(cell.strip() for cell in cells)]
    files.write_csv(Path("o"), [["name", "a"], *(["x", cell] for cell in cells)], separator)
    assert read_tables("o") == tables.clean_all({"name": "x", "a": cell} for cell in cells)
    for other in ",;\t":
        with open("o", encoding="utf-8-sig", newline="") as file:
            split = [cell.lstrip() for row in csv.reader(file, delimiter=other) for cell in row]
        assert len(split) >= 2000 and not [cell for cell in split if re.match(r"[=@]|[+-][^,;\t\n]*[a=@]", cell)]


@pytest.mark.parametrize("records", [None, "Ann Lee", b"Ann", 5, {"name": "Al"}, ["Al"], [None]])
def test_python_input_that_is_no_list_of_tables(records):
    with pytest.raises(InputError, match="expected a"):
        tables.clean_all(records)


def test_a_data_frame():
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv(io.StringIO(",name,born,height\n0,Al,1971,1.8\n1,Bo,,\n"))
    expected = [{"name": "Al", "born": "1971", "height": "1.8"}, {"name": "Bo"}]
    assert tables.clean_all(frame) == tables.clean_all(frame.set_index("name")) == expected


@pytest.mark.parametrize("overwrite", [True, False])
def test_windows_refuses_to_rename_onto_an_open_file(monkeypatch, overwrite):
    refusals, replace = 2, Path.replace

    def replace_as_windows_does(source, target):
        nonlocal refusals
        if refusals or target.is_dir():
            refusals = max(refusals - 1, 0)
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_as_windows_does)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    files.write_text(Path("a"), "old", overwrite)  # it was open only for a moment
    Path("folder").mkdir()
    with pytest.raises(InputError, match="folder: cannot be written: it is a folder"):
        files.write_text(Path("folder"), "new")
    refusals = 99
    with pytest.raises(InputError, match="cannot be written: .* open in another program"):
        files.write_text(Path("a" if overwrite else "b"), "new", overwrite)
    assert sorted(path.name for path in Path().iterdir()) == ["a", "folder"] and Path("a").read_text() == "old"
