import csv
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ticket_agent.base.errors import InvalidInput, TooLarge
from ticket_agent.base.tables import parse_mapping, read_table, read_text, write_table

ROWS = [{"id": "1", "text": "Café, crème"}, {"id": "2", "text": 'Say "hi"\nthen go'}]
CLEAN = 'id,text\n1,"Café, crème"\n2,"Say ""hi""\nthen go"\n'


def values(path, **options):
    return [row.values for row in read_table(path, ["id", "text"], **options)]


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("clean.csv", CLEAN, "utf-8"),
        ("excel.CSV", CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        ("german.csv", 'sep=;\nID;Text\n1;Café, crème\n;\n2;"Say ""hi""\nthen go"\n', "cp1252"),
        ("unicode.txt", 'id\ttext\t\n1\tCafé, crème\t\n2\t"Say ""hi""\nthen go"\t\n', "utf-16"),
        ("titled.csv", "Export of 3 May, all rows\n\n" + CLEAN.replace("id,text", " Id , TEXT "), "utf-8"),
        ("joined.csv", CLEAN.replace("\n2,", "\nid,text\n2,"), "utf-8"),
        ("joined-excel.csv", CLEAN.replace("\n2,", "\n\ufeffID,Text\n2,"), "utf-8-sig"),
        ("joined.jsonl", "\n\ufeff".join(map(json.dumps, ROWS)), "utf-8-sig"),
        ("pasted.csv", f"Here it is:\n```csv\n{CLEAN}```\n\nHope that helps.\n", "utf-8"),
        ("pasted.json", f"```json\n{json.dumps(ROWS)}\n```", "utf-8"),
        ("list.json", json.dumps([{"ID": 1.0, "Text": ROWS[0]["text"]}, ROWS[1]]), "utf-8"),
        ("export.json", json.dumps({"users": [{"id": 7}], "data": {"rows": ROWS}}, indent=2), "utf-8-sig"),
        ("lines.jsonl", "\n\n".join(map(json.dumps, ROWS)), "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(write, name, content, encoding):
    assert values(write(name, content, encoding)) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("怎么交话费", "gb18030"),
        ("Где мой заказ?", "cp1251"),
        ("5 € par mois", "cp1252"),
        ("Moë Dörî-Reçbâgé", "utf-8"),
    ],
)
def test_a_few_words_are_enough_to_tell_the_encoding(write, text, encoding):
    assert values(write("t.csv", f"id,text\n1,{text}\n", encoding)) == [{"id": "1", "text": text}]


def test_every_visible_sheet_with_the_columns_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name, rows in {
        "One": [["Our table"], [], ["Text", "Id"], [ROWS[0]["text"], 1]],
        "Old": [["id", "text"], [9, "hidden"]],
        "Two": [["id", "text"], [2, ROWS[1]["text"]]],
    }.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")

    rows = read_table(tmp_path / "t.xlsx", ["id", "text"])

    assert [row.values for row in rows] == ROWS
    assert [row.place for row in rows] == ["sheet One, row 4", "sheet Two, row 2"]


def test_a_row_is_placed_at_the_line_where_it_starts(write):
    assert [row.place for row in read_table(write("t.csv", CLEAN + "\n3,x\n"), ["id"])] == [
        "line 2",
        "line 3",
        "line 6",
    ]


def test_a_mapping_beats_a_column_of_the_wanted_name(write):
    path = write("t.csv", "Number,text,Long answer\n1,short,long\n")
    found = values(path, mapping=parse_mapping(["text=long answer"]), aliases={"id": ["number"]}, optional=["note"])
    assert found == [{"id": "1", "text": "long", "note": ""}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "the file is empty"),
        ("t.csv", "id,text\n", "no rows"),
        ("t.csv", "id,words\n1,a\n", "no column is headed 'text'. The headings are 'id', 'words'"),
        ("t.csv", "id,text,Text\n1,a,b\n", "two columns are headed 'text'"),
        ("t.csv", "id,text\n1,a\n2,one, two\n", "line 3: there are 3 cells under 2 headings"),
        ("t.csv", 'id,text\n1,"never closed\n2,b\n', "line 2: a quotation mark"),
        ("t.jsonl", '{"id": 1, "text": "a"}\n{"id": 2,\n', "line 3, column 1: this is not JSON"),
        ("t.json", '[{"id": 1, "text": "a"},\n]', "this is not JSON .*comma"),
        ("t.json", '// ours\n[{"id": 1, "text": "a"}]', "line 1, column 1: .*no comments"),
        ("t.json", '["a"]', "item 1: expected an object"),
        ("t.xlsx", "id,text", "cannot be opened as a spreadsheet"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(write, name, content, message):
    with pytest.raises(InvalidInput, match=f"{name}: .*{message}"):
        values(write(name, content))


def test_files_past_the_limits_are_refused(write):
    with pytest.raises(TooLarge, match="nested"):
        values(write("t.json", "[" * 200_000))
    with pytest.raises(TooLarge, match="over 1 MB"):
        read_text(write("t.txt", "x" * 1_000_001), limit=1_000_000)


def test_a_stray_cell_far_from_the_table_is_refused_with_the_remedy(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "text"])
    book.active["CU1000000"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(TooLarge, match="Delete what lies outside the table"):
        values(tmp_path / "t.xlsx")


def test_a_small_spreadsheet_that_describes_gigabytes_is_refused_and_aborts_nothing(tmp_path):
    cell = '<table:table-cell table:number-columns-repeated="1000" office:value-type="string"><text:p>x</text:p>'
    rows = f'<table:table-row table:number-rows-repeated="90000">{cell}</table:table-cell></table:table-row>'
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f'<table:table table:name="Sheet">{rows}</table:table>')
    with pytest.raises(TooLarge, match="2 GB of memory"):
        values(tmp_path / "t.ods")


@pytest.mark.parametrize(
    ("limit", "name", "row"),
    [
        ("grids.MAX_ROWS", "t.csv", "1,a\n"),
        ("grids.MAX_CELLS", "t.csv", "1,a\n"),
        ("grids.MAX_COLUMNS", "t.csv", ","),
        ("records.MAX_ROWS", "t.jsonl", '{"id": 1, "text": "a"}\n'),
        ("records.MAX_CELLS", "t.jsonl", '{"id": 1, "text": "a"}\n'),
    ],
)
def test_a_table_has_limits_of_rows_columns_and_cells(write, monkeypatch, limit, name, row):
    monkeypatch.setattr(f"ticket_agent.base.tables.{limit}", 50)
    start = CLEAN if name == "t.csv" else ""
    assert values(write(name, start + row * 5))
    with pytest.raises(TooLarge, match="Split it"):
        values(write(name, start + row * 60))


def test_written_text_never_becomes_a_formula(tmp_path):
    write_table(tmp_path / "t.csv", ["cell"], [["=1+1"], ["@home"], ["-7"], [0.5], [""]])
    with (tmp_path / "t.csv").open() as file:
        assert [row["cell"] for row in csv.DictReader(file)] == ["'=1+1", "'@home", "-7", "0.5", ""]


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.lists(st.from_regex(r'a[ab,;|\t"\né退]{0,12}z', fullmatch=True), min_size=1), st.sampled_from(",;\t|"))
def test_any_cell_survives_any_separator(tmp_path_factory, texts, separator):
    file, path = io.StringIO(), tmp_path_factory.getbasetemp() / "any.csv"
    csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    path.write_bytes(file.getvalue().encode())
    assert [row["text"] for row in values(path)] == texts
