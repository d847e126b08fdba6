import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scen.datasets.labels.label_table import read_label_table
from scen.errors import ScenError

CLEAN = 'image,state,object,split\nx/a 1.jpg,NA,"box, big",train\nx/b.jpg,01,café,val\nc.jpg,None,7,test\n'
EXPECTED = [
    ("x/a 1.jpg", ("NA", "box, big"), "train"),
    ("x/b.jpg", ("01", "café"), "val"),
    ("c.jpg", ("None", "7"), "test"),
]
HEADER = ["image", "state", "object", "split"]
CELLS = [[image, *pair, split] for image, pair, split in EXPECTED]


def read(data, name="labels.csv", **names):
    rows, _ = read_label_table(data.encode() if isinstance(data, str) else data, name, names)
    return [row[:3] for row in rows]


def separated(separator):
    return "".join(separator.join(cells) + "\n" for cells in [HEADER, *CELLS])


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "excel": "\ufeffsep=;\r\n" + separated(";").replace("\n", "\r\n") + ";;;\r\n",
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("val\n", "val\r"),
    "title": "Photos, spring\nState and object labels\n\n" + separated(";"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n"),
    "stray spaces": separated(" ; ").replace("box, big", "box,\xa0 big"),
    "invisible marks": CLEAN.replace("café", "cafe\u0301\u200b"),
    "usual names": CLEAN.replace("image,state,object,split", "File Name,ATTR,Obj,Set"),
    "split names": CLEAN.replace("train", "Training").replace("val", "VALID"),
    "windows paths": CLEAN.replace("/", "\\"),
    "repeated header": CLEAN.replace("c.jpg", "image,state,object,split\nc.jpg"),
    "captions": separated(";").replace("\n", ";a, b, c, d, e, f\n").replace("a, b, c, d, e, f", "caption", 1),
    "short rows": CLEAN.replace("split", "split,remark"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_reads_the_same_however_it_was_saved(variant):
    assert read(VARIANTS[variant]) == EXPECTED


def test_excels_unicode_text_reads_like_utf8():
    assert read(separated("\t").encode("utf-16")) == EXPECTED


def test_a_spreadsheet_reads_like_text():
    rows = [["Photos"], [], HEADER, *CELLS[:2], ["c.jpg", "None", 7, "test"]]
    assert read(workbook([["About this file"]], rows), "labels.XLSX") == EXPECTED


def test_parquet_reads_like_text():
    table = pa.table(dict(zip(HEADER, zip(*CELLS, strict=True), strict=True)) | {"features": [[1.0]] * 3})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    assert read(bytes(sink.getvalue()), "labels.parquet") == EXPECTED


def test_json_reads_like_text():
    records = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]
    records[2] |= {"object": 7, "state": ["None"], "boxes": [[1, 2], [3, 4]]}
    lines = "\n".join(map(json.dumps, records))
    assert read(json.dumps(records, indent=1), "labels.json") == EXPECTED
    assert read(json.dumps(records), "labels.jsonl") == EXPECTED
    assert read(lines, "labels.jsonl") == read(lines, "labels.json") == EXPECTED
    with pytest.raises(ScenError, match="row 3: this is not JSON"):
        read(lines[:-1], "labels.jsonl")
    with pytest.raises(ScenError, match="COCO format"):
        read('{"images": [], "annotations": []}', "labels.json")


def test_named_columns_win_over_the_usual_ones():
    text = "Bild,Farbe,state,set\na.jpg,red,Ohio,spring\n"
    assert read(text, image="bild", state="Farbe", object="state", group="set") == [
        ("a.jpg", ("red", "Ohio"), None)
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("state", "colour"), "no column named state.*'image, colour, object, split'"),
        (CLEAN.replace("image", "file,path"), "row 1: the columns 'file' and 'path' could each be the image"),
        (CLEAN + "\n\n,red,pear,test", "row 7: 'red pear' has no image"),
        (CLEAN + "d.jpg,\"['red', 'ripe']\",pear,test", "row 5: the state is a list of labels"),
        ("file,red,green,apple,pear\na.jpg,1,0,0,1\n", r"one-hot columns \(apple, green, pear, red\)"),
        ("file,label\na.jpg,red apple\n", "If 'label' holds both the state and the object"),
        (CLEAN + "d.jpg,red,pear,holdout", "row 5: the split is 'holdout'"),
        (CLEAN + "d.jpg,red,box, big,test", "row 5: 'test' is in no column"),
        (CLEAN + 'd.jpg,"red,pear,test\ne.jpg,red,pear,test', "row 5: .* quotation marks"),
        (separated(";") + 'd.jpg;"red;pear;test\ne.jpg;red;pear;test', "row 5: .* quotation marks"),
        (CLEAN.encode("cp1252"), "row 3: the text is not UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused_by_row_and_value(data, message):
    with pytest.raises(ScenError, match=f"labels.csv.*{message}"):
        read(data)


def test_rows_on_several_sheets_are_not_half_read():
    with pytest.raises(ScenError, match="2 sheets"):
        read(workbook([HEADER, CELLS[0]], [HEADER, CELLS[1]]), "labels.xlsx")


@pytest.mark.parametrize("name", ["labels.xlsx", "labels.parquet"])
def test_a_damaged_file_is_named(name):
    with pytest.raises(ScenError, match=f"{name} is not a readable"):
        read(CLEAN, name)
