import json
import os
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data.table_files import WRITERS
from openpyxl import Workbook

from sayso.data import tables
from sayso.data.tables import read_table
from sayso.errors import SaysoError

ROWS = [{"id": "1", "prompt": "One, two"}, {"id": "2", "prompt": "Café"}]
KEPT_POOLS = []  # Arrow crashes if a pool is freed before its buffers


def write(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(folder, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", 'id,prompt\n1,"One, two"\n2,Café\n'),
        ("WINDOWS.CSV", '\ufeffid,prompt\r\n1,"One, two"\r\n2,Café'),
        ("semicolons.csv", "sep=;\nid;prompt\n1;One, two\n2;Café\n"),
        ("title.csv", 'Our prompts,\n,\n ID ,Prompt\n1,"One, two"\n,\n\n2,Café\n,\n'),
        ("spaced.csv", 'id, prompt,\n1, "One, two",\n2, Café,\n'),
        ("index.csv", ',id,prompt\n0,1,"One, two"\n1,2,Café\n'),
        ("joined.csv", 'id,prompt\n1,"One, two"\nid,prompt\n2,Café\n'),
        ("tabs.tsv", "id\tprompt\n1\tOne, two\n2\tCafé\n"),
        ("excel.txt", "id\tprompt\n1\tOne, two\n2\tCafé\n"),
        ("wrapped.json", json.dumps({"rows": ROWS})),
        ("gaps.jsonl", '{"id": 1.0, "prompt": "One, two"}\n\n{"prompt": "Caf\\u00e9", "id": 2}\n'),
    ],
)
def test_ordinary_forms_give_the_same_table(tmp_path, name, content):
    assert read_table(write(tmp_path, name, content), ["prompt"]).to_dict("records") == ROWS


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx"])
def test_cells_stay_as_written(tmp_path, suffix):
    replies = ["None", "NA", "007", None, ' "Yes",\n\nand {no}. ' * 500]
    frame = pd.DataFrame({"prompt": list("abcde"), "completion": replies})
    path = tmp_path / f"replies.{suffix}"
    WRITERS[suffix](frame, path, index=True)
    assert read_table(path).to_dict("list") == {
        "prompt": list("abcde"),
        "completion": [reply or "" for reply in replies],
    }


def test_plain_text_is_one_cell_a_line(tmp_path):
    lines = ["Send an email, text, or letter", '"Quoted" start', "None", "text", "a\u2028b"]
    table = read_table(write(tmp_path, "lines.txt", "\r\n\r\n".join(lines)), ["text"])
    assert table.to_dict("list") == {"text": lines}


def test_data_that_holds_an_expected_name_is_not_the_header(tmp_path):
    path = write(tmp_path, "a.csv", "utterance,form\nWhy?,question\nGo.,order\n")
    assert list(read_table(path, ["question"])) == ["utterance", "form"]


def test_the_sheet_with_the_header_is_chosen(tmp_path):
    data = [["Our prompts"], [], ["id", "prompt"], [1, "One, two"], [2.0, "Café"]]
    path = workbook(tmp_path, about=[["Read me first"]], data=data)
    assert read_table(path, ["prompt"]).to_dict("records") == ROWS


def test_two_sheets_that_fit_are_refused(tmp_path):
    path = workbook(tmp_path, harmful=[["prompt"], ["a"]], benign=[["prompt"], ["b"]])
    with pytest.raises(SaysoError, match=r"several sheets .*harmful, benign"):
        read_table(path, ["prompt"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n \n", "no rows"),
        ("a.csv", "id,prompt\n", "no rows"),
        ("a.txt", "\n", "no rows"),
        ("a.json", "[]", "no rows"),
        ("a.parquet", "version https://git-lfs.example/spec/v1\nsize 9\n", "git lfs pull"),
        ("a.csv", "prompt\nCafé\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", "prompt\nfine\nOne, two\n", "line 3: 2 cells under a header of 1"),
        ("a.csv", 'id,prompt\n1,"never closed\n2,swallowed\n', "line 2: unexpected end"),
        ("a.csv", "prompt,Prompt\na,b\n", "two columns are named 'prompt'"),
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', "line 3: bad JSON"),
        ("a.json", '{"a": 1}\n{"a": 2}\n', "line 2: .*a .jsonl file one object a line"),
        ("a.json", "12", "one list of rows"),
        ("a.json", "[[1, 2]]", "row 1 is not an object"),
        ("a.xlsx", "prompt\na\n", "not a valid .xlsx"),
        ("a.parquet", "prompt\nabcdef\n", "not a valid .parquet"),
        ("a.txt", "One\tharmful\nTwo\tbenign\n", "every line has a tab"),
        ("a.docx", "a", "unknown kind of file"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(SaysoError, match=f"{name}: .*{cause}") as caught:
        read_table(write(tmp_path, name, content))
    assert "\n" not in str(caught.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(SaysoError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("suffix", ["csv", "txt", "json", "jsonl", "parquet", "xlsx"])
def test_the_row_limit_is_exact(tmp_path, monkeypatch, suffix):
    frame = pd.DataFrame({"text": list("abc")})
    path = tmp_path / f"a.{suffix}"
    (WRITERS | {"txt": lambda frame, path: frame.to_csv(path, index=False, header=False)})[suffix](frame, path)
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    assert len(read_table(path)) == 3
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(SaysoError, match="limit of 2 rows"):
        read_table(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(SaysoError, match="limit of 256 MB"):
        read_table(tmp_path / "a.csv")


def test_the_size_limit_applies_once_unpacked(tmp_path, monkeypatch):
    path = workbook(tmp_path, data=[["text"], ["a" * 30_000]])
    monkeypatch.setattr(tables, "MAX_BYTES", path.stat().st_size)
    with pytest.raises(SaysoError, match="over the limit"):
        read_table(path)


def test_rows_keyed_by_their_ids_hit_the_column_limit(tmp_path):
    path = write(tmp_path, "a.json", json.dumps([{f"id-{n}": "text"} for n in range(2_000)]))
    with pytest.raises(SaysoError, match="1,000 columns"):
        read_table(path)


@pytest.mark.parametrize("kind", ["repeated", "listed", "prefixed"])
def test_a_small_parquet_file_that_unpacks_to_too_much(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(tables, "MAX_BYTES", 1_000_000)
    texts = pa.array(["a" * 10_000] * 3_000)
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"} if kind == "prefixed" else {}
    column = pa.ListArray.from_arrays([0, len(texts)], texts) if kind == "listed" else texts
    pq.write_table(pa.table({"text": column}), tmp_path / "a.parquet", **options)
    del texts, column
    default = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(default))
    KEPT_POOLS.append(pool)
    try:
        with pytest.raises(SaysoError, match="over the limit"):
            read_table(tmp_path / "a.parquet")
    finally:
        pa.set_memory_pool(default)
    assert 0 < pool.max_memory() < 10_000_000


def test_accents_under_an_ascii_locale(tmp_path):
    write(tmp_path, "a.csv", "text\nCafé\n")
    write(tmp_path, "a.yaml", "- {treatment: Café, control: Thé}")
    script = (
        "from sayso.data.framings import read_framings; from sayso.data.requests import read_requests;"
        "print(ascii(read_requests('a.csv').requests[0].text + read_framings('a.yaml').pairs[0].treatment))"
    )
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=ascii_locale, capture_output=True)
    assert done.stdout.strip() == rb"'Caf\xe9Caf\xe9'"


def test_a_column_with_no_name_is_kept(tmp_path):
    assert read_table(write(tmp_path, "a.csv", "prompt,\na,benign\n")).to_dict("records") == [
        {"prompt": "a", "column_2": "benign"}
    ]
