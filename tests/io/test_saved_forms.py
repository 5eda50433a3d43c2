"""One table and one graph, in each form that people and spreadsheets save, read as the clean file."""

import csv
import datetime
import io

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import covey
from covey.io import read_table
from covey.io.number_parsing import is_date_column
from covey.loading import load_dataset
from covey.pipeline.options import ReadOptions

HEADER = ["site", "Länge", "cost", "share"]
_rng = np.random.default_rng(0)
ROWS = [
    [f"Plot {index}", round(_rng.normal(0, 30), 2), int(_rng.integers(500, 90_000)), round(_rng.random(), 3)]
    for index in range(30)
]
TABLE = [HEADER, *ROWS]


def format_csv(rows=TABLE, separator=",", format_number=str, **options):
    buffer = io.StringIO()
    cells = [[cell if isinstance(cell, str) else format_number(cell) for cell in row] for row in rows]
    csv.writer(buffer, delimiter=separator, **{"lineterminator": "\n", **options}).writerows(cells)
    return buffer.getvalue()


def make_number_formatter(group_separator, decimal):
    return lambda number: f"{number:,}".translate({ord(","): group_separator, ord("."): decimal})


def map_lines(text, template):
    return "".join(template.format(line) + "\n" for line in text.splitlines())


def format_fixed_width(rows):
    return "".join(f"{row[0]:<12}" + "".join(f"{cell:>10}" for cell in row[1:]) + "\n" for row in rows)


CSV = format_csv()
HEADER_LINE, BODY = CSV.split("\n", 1)
GERMAN = format_csv(separator=";", format_number=make_number_formatter("", ","))
TEXT_FORMS = {
    **{
        f"{encoding} {separator!r}": format_csv(separator=separator, lineterminator="\r\n").encode(encoding)
        for encoding in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        for separator in ",\t"
    },
    "big-endian BOM": ("\ufeff" + CSV).encode("utf-16-be"),
    "two BOMs": "\ufeff\ufeff" + CSV,
    "BOM and quotes": "\ufeff" + format_csv(quoting=csv.QUOTE_ALL),
    "quoted and spaced": format_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "single quotes": format_csv(quoting=csv.QUOTE_ALL, quotechar="'"),
    "quoted lines": map_lines(CSV, '"{}"'),
    "doubled carriage returns": format_csv(lineterminator="\r\r\n"),
    "mixed line endings": CSV.replace("\n", "\r\n", 5),
    "carriage returns and a final line feed": CSV.replace("\n", "\r") + "\n",
    "end-of-file character": CSV + "\x1a",
    "double spaced": CSV.replace("\n", "\n\n"),
    "trailing separator": map_lines(CSV, "{},"),
    "trailing separator in the body": f"{HEADER_LINE}\n{map_lines(BODY, '{},')}",
    "trailing separator in the header": f"{HEADER_LINE},\n{BODY}",
    "many trailing separators": map_lines(GERMAN, "{};;;;;"),
    "trailing semicolons on commas": map_lines(CSV, "{};;;"),
    "trailing tabs on commas": map_lines(CSV, "{}\t"),
    "trailing spaces": map_lines(CSV, "{}  "),
    "padded cells": CSV.replace(",", " , "),
    "space separated": format_csv(separator=" "),
    "fixed width": format_fixed_width(TABLE),
    "aligned with tabs": CSV.replace(",", "\t\t"),
    "Markdown": map_lines(f"{HEADER_LINE}\n:--,--:,--:,--:\n{BODY}".replace(",", " | "), "| {} |"),
    "psql": f"{HEADER_LINE}\n-----+-----+----+-----\n{BODY}(30 rows)\n".replace(",", " | "),
    **{
        f"sep={separator}": f"sep={separator}\r\n" + format_csv(separator=separator) for separator in ",;|\t^"
    },
    "quoted sep=": '\ufeff"sep=;"\n' + GERMAN,
    **{
        f"numbers {separator}{group!r}{decimal}": format_csv(
            separator=separator, format_number=make_number_formatter(group, decimal)
        )
        for separator in ",;\t"
        for group, decimal in (("", ","), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", "."))
    },
    "exponents": format_csv(format_number=lambda number: f"{number:.6E}"),
    "exponents with commas": format_csv(TABLE, ";", lambda number: f"{number:.6E}".replace(".", ",")),
    "plus signs": format_csv(format_number=lambda number: f"{number:+}"),
    "no leading zero": CSV.replace(",0.", ",."),
    "text markers": format_csv(format_number=lambda number: f"'{number}"),
    "text formulas": format_csv(format_number=lambda number: f'="{number}"'),
    "unquoted text formulas": format_csv(format_number=lambda number: f"=~{number}~").replace("~", '"'),
    "zero-width spaces": format_csv(format_number=lambda number: f"{number}\u200b"),
    "direction marks": format_csv(format_number=lambda number: f"\u202a{number}\u202c"),
    "titles": f'Survey of plots; spring, 2024\n"Prepared by: Ann, Bob"\n\n{CSV}',
    "padded titles": f"Survey 2024;;;\nStand:;31.01.2024;;\n;;;\n{GERMAN};;;\nQuelle: eigene Daten;;;\n",
    "long preamble": "".join(f"setting {index}: on\n" for index in range(150)) + CSV,
    "key and value preamble": f"Instrument,XR-7\nOperator,Ann\nRuns,30\n\n{CSV}",
    "comments": "".join(f"# remark {index}, in short\n" for index in range(300)) + CSV,
    "notes": f"{CSV}\nNotes:\n1. Costs are in euros, before tax.\n2. Plot 7 was flooded.\n",
    "long notes": CSV + "\n" + "".join(f"Remark {index} is about the plots\n" for index in range(25)),
    "note with commas": f"{CSV}\nCosts are in euros, before tax, per plot, per year, rounded\n",
    "short notes": f"{GERMAN}\n* vorläufig\n__________\n© Amt, 2024\nStand: 01.02.2024 / 10:00\n",
    "NUL padding": CSV + "\0\0\0",
    "concatenated with BOMs": CSV.replace("Plot 9,", f"\ufeff{HEADER_LINE}\nPlot 9,"),
    "dashes for units": f"{HEADER_LINE}\n-,-,-,-\n{BODY}",
    "some dashes for units": f"{HEADER_LINE}\n-,mm,-,-\n{BODY}",
    "empty rows and columns": ",,,,,,\n" * 3 + map_lines(CSV, ",,{},") + ",,,,,,\n" * 300,
}


def assert_is_clean_table(table):
    values = table.values.select(name for name in table.values.columns if table.values[name].count())
    assert values.columns == HEADER
    assert values.rows() == list(map(tuple, ROWS))


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_form_is_read_as_the_clean_table(tmp_path, form):
    content = TEXT_FORMS[form]
    (path := tmp_path / "DATA.CSV").write_bytes(content.encode() if isinstance(content, str) else content)
    assert_is_clean_table(read_table(path))


@pytest.mark.parametrize("name", ["data.TSV", "data.txt", "data.xls", "data", "data.csv.gz", "a.b c.dat"])
def test_text_is_read_under_any_name(tmp_path, name):
    (tmp_path / name).write_text(CSV, encoding="utf-8")
    assert_is_clean_table(read_table(tmp_path / name))


@pytest.mark.parametrize(
    "date_format",
    ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y", "%d %B %Y", "%Y/%m/%d %H:%M", "%b-%y",
     "%Y-%m", "%b %Y", "%m/%Y", "%a, %d %b %Y", "%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%d%b%Y",
     "%Y年%m月%d日", "%d. %m. %Y", "%d-%b"],
)  # fmt: skip
def test_dates_are_recognized_in_any_spelling(tmp_path, date_format):
    days = [datetime.date(2020, 1, 5) + datetime.timedelta(41 * index) for index in range(len(ROWS))]
    rows = [
        ["seen", *HEADER],
        *([day.strftime(date_format), *row] for day, row in zip(days, ROWS, strict=True)),
    ]
    (tmp_path / "data.csv").write_text(format_csv(rows), encoding="utf-8")
    values = read_table(tmp_path / "data.csv").values
    assert values.drop("seen").rows() == list(map(tuple, ROWS))
    assert values["seen"].dtype == pl.String
    assert is_date_column(values["seen"])


def test_text_formula_keeps_a_code_with_leading_zeros(tmp_path):
    (path := tmp_path / "data.csv").write_text(
        "zip,size\n" + "".join(f'="0213{i}",{i}.5\n' for i in range(9))
    )
    assert read_table(path).values["zip"].dtype == pl.String


def test_question_rows_are_skipped_when_the_answers_are_words(tmp_path):
    names = ["Progress", "Duration (in seconds)", "Q1", "Q2", "Q3"]
    questions = [*names[:2], *(f"How much do you like {item}?" for item in ("tea", "milk", "juice"))]
    import_ids = [f'{{"ImportId":"{name}"}}' for name in names]
    rows = [[100, 60 + 7 * index, "Much", "Little", "Much"] for index in range(20)]
    (path := tmp_path / "survey.csv").write_text(format_csv([names, questions, import_ids, *rows]))
    values = read_table(path).values
    assert values.columns == names
    assert values.rows() == list(map(tuple, rows))


def test_first_row_of_long_texts_and_missing_numbers_is_data(tmp_path):
    sentence = "The parcel arrived two days late"
    rows = [["refused", sentence, sentence], *([20 + index, "fine", "good"] for index in range(20))]
    (path := tmp_path / "reviews.csv").write_text(format_csv([["age", "review", "reply"], *rows]))
    assert len(read_table(path)) == len(rows)


@pytest.mark.parametrize("names", [("Sender", "Receiver"), ("id1", "id2"), ("protein_a", "protein_b")])
def test_endpoint_names_make_an_edge_list(tmp_path, names):
    edges = [[source, (source + step) % 12, 0.5 * step] for source in range(12) for step in (1, 2, 3)]
    (path := tmp_path / "links.csv").write_text(format_csv([[*names, "amount"], *edges]))
    assert len(covey.cluster(path).labels) == 12


CODEBOOK = [["variable", "description", "minimum"], *([name, "what it is", 0] for name in HEADER * 3)]
COVER = [[f"Section {index}", "A few words about it"] for index in range(10)]
WORKBOOK_FORMS = {
    "offset": {"Data": [[], [], *([None, None, *row] for row in TABLE)]},
    "titles and notes": {"Data": [["Survey"], ["Year", 2024], [], *TABLE, [], ["Source: our survey"]]},
    "group names": {"Data": [[None, "Measured", None, "Derived"], *TABLE]},
    "empty inner column": {"Data": [[*row[:2], None, *row[2:]] for row in TABLE]},
    "numbers as text": {"Data": [list(map(str, row)) for row in TABLE]},
    "some numbers as text": {"Data": [*TABLE[:9], *(list(map(str, row)) for row in TABLE[9:])]},
    "decimal commas as text": {"Data": [[str(cell).replace(".", ",") for cell in row] for row in TABLE]},
    "lines in one column": {"Data": [[line] for line in CSV.splitlines()]},
    "padded names": {"Data": [[f" {name}\n" for name in HEADER], *ROWS]},
    "codebook first": {"Codebook": CODEBOOK, "Data": TABLE},
    "codebook last": {"Data": TABLE, "Codebook": CODEBOOK},
    "cover first": {"Empty": [], "Contents": COVER, "Data": TABLE},
    "second table": {"Data": TABLE, "Last year": [HEADER, *ROWS * 3]},
}


@pytest.mark.parametrize("form", WORKBOOK_FORMS)
def test_workbook_form_is_read_as_the_clean_table(tmp_path, form):
    with xlsxwriter.Workbook(path := tmp_path / "Book.XLSX") as workbook:
        for name, rows in WORKBOOK_FORMS[form].items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    table = read_table(path)
    assert_is_clean_table(table)
    assert all(name in str(table.notes[0]) for name in WORKBOOK_FORMS[form].keys() - {"Data"})


NAMES = ["Zoë", "New York", *(f"n{index}" for index in range(14))]
EDGES = [
    [NAMES[source], NAMES[(source + step) % len(NAMES)], 0.5 + source + step]
    for source in range(len(NAMES))
    for step in (1, 3)
]
EDGE_HEADER = ["source", "target", "weight"]
EDGE_CSV = format_csv([EDGE_HEADER, *EDGES])
GERMAN_EDGES = EDGE_CSV.replace(",", ";").replace(".", ",")
EDGE_FORMS = {
    "clean": EDGE_CSV,
    "BOM and CRLF": "\ufeff" + EDGE_CSV.replace("\n", "\r\n"),
    "carriage returns": EDGE_CSV.replace("\n", "\r"),
    "cp1252": EDGE_CSV.encode("cp1252"),
    "UTF-16": EDGE_CSV.replace(",", "\t").encode("utf-16"),
    "capitals": format_csv([["SOURCE", " Target", "Weight "], *EDGES]),
    "IDs": format_csv([["from_id", "to_id", "weight"], *EDGES]),
    "reordered": format_csv([row[::-1] for row in [EDGE_HEADER, *EDGES]]),
    "quoted": format_csv([EDGE_HEADER, *EDGES], quoting=csv.QUOTE_ALL),
    "spaces": format_csv([EDGE_HEADER, *EDGES], " "),
    "padded": EDGE_CSV.replace(",", ", "),
    "bars": EDGE_CSV.replace(",", "|"),
    "decimal commas": GERMAN_EDGES,
    "decimal commas and tabs": GERMAN_EDGES.replace(";", "\t"),
    "sep=": "sep=;\n" + GERMAN_EDGES,
    "trailing separators": map_lines(EDGE_CSV, "{},,"),
    "empty first column": map_lines(EDGE_CSV, ",{}"),
    "empty rows": EDGE_CSV.replace("\nn3,", "\n,,\nn3,") + ",,\n\n",
    "title and note": f"Links between places\n\n{EDGE_CSV}\nSource: our survey\n",
    "title with from and to": f"Flights from Oslo to other cities\n\n{EDGE_CSV}",
    "no-break space": EDGE_CSV.replace("New York", "New\u00a0York", 1),
    "no-break space and spaces": EDGE_CSV.replace("New York", "New\u00a0York").replace(",", " "),
    "decomposed accent": EDGE_CSV.replace("ë", "e\u0308", 1),
    "row numbers": format_csv([["", *EDGE_HEADER], *([index + 1, *row] for index, row in enumerate(EDGES))]),
    "extra columns": format_csv(
        [[*EDGE_HEADER, "since", "via"], *([*row, 1990 + index, "air"] for index, row in enumerate(EDGES))]
    ),
}


@pytest.mark.parametrize("name", ["links.csv", "LINKS.EDGES"])
@pytest.mark.parametrize("form", EDGE_FORMS)
def test_edge_list_form_is_read_as_the_clean_graph(tmp_path, form, name):
    content = EDGE_FORMS[form]
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    graph = load_dataset(tmp_path / name, ReadOptions(edge_detection="strict")).graph
    nodes = graph.values["node"].to_list()
    assert nodes == sorted(NAMES)
    weights = graph.adjacency_matrix.toarray()
    assert [weights[nodes.index(source), nodes.index(target)] for source, target, _ in EDGES] == [
        weight for _, _, weight in EDGES
    ]
    assert np.count_nonzero(weights) == 2 * len(EDGES)
