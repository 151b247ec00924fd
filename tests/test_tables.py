"""Files as people save them."""

import csv
import gzip
import io
import json
from pathlib import Path
from random import Random

import pytest

import corpus
import files
import tables
from conftest import box_line
from console import InputError
from tables import read_tables

INPUTS = Path(__file__).parent / "fixtures" / "inputs"


def read(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tables(name)


def test_the_clean_file():
    people = read_tables(INPUTS / "people.csv")
    assert [table["name"] for table in people] == ["Zoë Marchetti", "Oluwaseun Adekoya", "Þóra Lindqvist", "Bao Tran"]
    assert people[0]["birth place"] == "Turin, Italy" and people[2]["known for"] == "Winter: A Memoir"
    assert people[3] == {"name": "Bao Tran", "nationality": "Vietnamese", "occupation": "chemist"}


@pytest.mark.parametrize("name", ["excel-europe.csv", "excel-unicode.txt", "typed.csv", "records.jsonl"])
def test_the_same_file_saved_otherwise(name):
    assert read_tables(INPUTS / f"same-{name}") == read_tables(INPUTS / "people.csv")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("error-extra-cell.csv", "line 3 has 4 cells and the header has 3"),
        ("error-cut-short.jsonl", "line 2: not valid JSON"),
    ],
)
def test_broken_samples(name, message):
    with pytest.raises(InputError, match=f"{name}, {message}"):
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
        "null",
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


def test_json_values_read_as_the_same_cells_would():
    assert read('{"a": 1.80, "b": 0, "c": false, "d": ["x", 2]}') == [
        {"a": "1.80", "b": "0", "c": "false", "d": "x, 2"}
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ": holds no tables"),
        ("name,age\n", ": holds no tables"),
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
