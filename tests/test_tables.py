"""Files as people save them."""

import csv
import gzip
import io
import json
from pathlib import Path
from random import Random

import numpy as np
import pytest

import corpus
import files
import tables
from conftest import box_line
from console import InputError
from tables import read_tables

INPUTS = Path(__file__).parent / "fixtures" / "inputs"
SAVED = INPUTS / "saved"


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
        ("saved/mr-column.csv", "line 2: 'mr' holds a whole table. Give each attribute a column"),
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
        ('{"a": 1}\n[1]', ", record 1: expected a record"),
        ('{"a": "\\ud800"}', ", line 1: 'a' holds half of a Unicode character"),
        ("name_1:al\tbo\n", ", line 1, item 2: 'bo' is not of the form"),
        ("name,a\n" + "x" * 200_000 + ",1", ", line 2: a cell is longer than the limit"),
        (json.dumps({"a": "x" * 100_001}), ", line 1: 'a' is longer than the limit"),
        ('{"a":' * 12 + "1" + "}" * 12, ", line 1: nested deeper than the limit"),
        ("[" * 100_000, ", line 1: nested deeper than the limit"),
        (json.dumps({f"a{i}": 1 for i in range(tables.MAX_ATTRIBUTES + 1)}), ", line 1: more than the limit"),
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
