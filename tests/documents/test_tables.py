"""Each value stays under its own header, in its own group, whatever the format."""

import random
from pathlib import Path

import docx
import openpyxl
import pytest

from langgraph_reflexion import LocalSearch
from langgraph_reflexion.documents.readers.chunks import chunks_of
from langgraph_reflexion.documents.readers.document import File
from langgraph_reflexion.documents.readers.formats import read
from tests.documents.reading import best, row_of


class Across(list):
    """A row that is one merged cell."""


def write_sheet(rows):
    book = openpyxl.Workbook()
    for number, row in enumerate(rows, 1):
        book.active.append(list(row))
        if isinstance(row, Across):
            book.active.merge_cells(f"A{number}:B{number}")
    book.save("a.xlsx")
    return "a.xlsx"


def write_word(rows):
    document = docx.Document()
    table = document.add_table(len(rows), max(map(len, rows)))
    for row, values in zip(table.rows, rows, strict=True):
        cells = row.cells
        for cell, value in zip(cells, values, strict=False):
            cell.text = str(value)
        if isinstance(values, Across):
            cells[0].merge(cells[1])
    document.save("a.docx")
    return "a.docx"


def write_html(rows):
    tags = [
        "<th colspan=2>" if isinstance(row, Across) else "<td>" if number else "<th>" for number, row in enumerate(rows)
    ]
    lines = ["<tr>" + "".join(f"{tag}{value}" for value in row) for tag, row in zip(tags, rows, strict=True)]
    Path("a.html").write_text("<table>" + "\n".join(lines))
    return "a.html"


def write_csv(rows):
    Path("a.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return "a.csv"


def write_markdown(rows):
    lines = [f"| {row[0]} | {row[1] if row[1:] else ''} |" for row in rows]
    Path("a.md").write_text("\n".join([lines[0], "| --- | --- |", *lines[1:]]))
    return "a.md"


def shown(name, word):
    hit = best(name, word)
    return f"{hit['title']}\n{hit['content']}"


@pytest.mark.parametrize("notes", [1, 2])
@pytest.mark.parametrize("blank", [[], [[]]])
def test_a_note_in_the_margin_is_no_header(blank, notes):
    data = [["Ann", 10, 10], ["Bob", 20, 20], ["Cy", 40, 40], ["Di", 50, 50]]
    for row in data[1 : 1 + notes]:
        row += [None, "ask"]
    hit = best(write_sheet([["Name", "May", "June"], *blank, *data]), "Cy")
    assert [row_of(hit, name)["June"] for name in ("Ann", "Bob", "Cy")] == ["10", "20", "40"]


@pytest.mark.parametrize("write", [write_sheet, write_word, write_html])
@pytest.mark.parametrize("first", [["Yes", "Yes"], ["Wifi", "Yes", "Yes"]])
def test_equal_cells_are_not_merged_cells(write, first):
    rows = [first, *([f"{name}{column}" for column in range(len(first))] for name in ("a", "b", "c"))]
    lines = best(write(rows), "b0")["content"].split("\n")
    assert [line for line in lines if "---" not in line] == [f"| {' | '.join(row)} |" for row in rows]


def test_data_under_a_merged_name_is_not_part_of_the_header():
    html = "<table><tr><td>Name<td colspan=2>Contact<tr><td>Ann<td>phone<td>mail<tr><td>Bob<td>fax<td>post</table>"
    assert "| Ann | phone | mail |" in best("a.html", "Ann", html)["content"]


@pytest.mark.parametrize("write", [write_sheet, write_csv])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["Client", "Age"], [30]),
        (["Product", "Weight"], [30]),
        (["Client", "Town"], ["Oban"]),
        (["Client", 2023, 2024], [5, 6]),
    ],
)
@pytest.mark.parametrize("between", [[[]], [[], ["Second half"]], [["Second half"]], [[], ["Second half"], []]])
def test_each_table_on_a_sheet_has_its_own_header_and_caption(write, header, row, between):
    first = [["First half"], ["Product", "Price"], *([f"Widget{n}", 10 + n] for n in range(5))]
    name = write([*first, *between, header, *([f"Client{n}", *row] for n in range(120))])
    second = shown(name, "Client100")
    assert str(header[1]) in second and "Price" not in second and "First half" not in second
    assert ("Second half" in second) == (["Second half"] in between)
    assert "First half" in shown(name, "Widget3") and "Second half" not in shown(name, "Widget3")


@pytest.mark.parametrize("write", [write_sheet, write_csv])
@pytest.mark.parametrize("value", [5, "-", "n/a", "3 kg", "TBD", "on request", "USD 4", "k. A.", 1999])
def test_a_blank_row_alone_starts_no_table(write, value):
    rows = [["Item", "Price"], ["Nail", 1], ["Bolt", 2], [], ["Odd", value], *([f"Pin{n}", n] for n in range(200))]
    assert "Price" in best(write(rows), "Pin150")["content"].split("\n")[0]


@pytest.mark.parametrize("write", [write_sheet, write_csv])
@pytest.mark.parametrize(
    ("first", "second", "value"),
    [
        (["Region", "2022-01", "2022-02"], ["Region", "2023-01", "2023-02"], 7),
        (["Region", "Q1 2022", "Q2 2022"], ["Area", "1Q23", "2Q23"], 7),
        (["", "2021/22", "2022/23"], ["", "2023/24", "2024/25"], 7),
        (["Product", "Price", "Stock"], ["Client", "% paid", "# of orders"], 7),
        (["Product", "Weight", "Load"], ["Client", "Height", "Reach"], "7 cm"),
    ],
)
def test_a_further_header_may_hold_dates_and_signs(write, first, second, value):
    rows = [first, ["North", value, value], ["South", value, value], [], second]
    text = shown(write([*rows, *([f"Place{n}", value, value] for n in range(150))]), "Place140")
    assert second[1] in text and first[1] not in text


@pytest.mark.parametrize(
    ("write", "first", "gap", "second"),
    [
        (write_sheet, [["Name", "Town"], ["Ann", "Oban"]], [[]], [["Dish", "Cuisine"], ["Pho", "Viet"]]),
        (write_csv, [["Name", "Town"], ["Ann", "Oban"]], [[]], [["Dish", "Cuisine"], ["Pho", "Viet"]]),
        (write_sheet, [["Product", "Price"], ["Nail", 1]], [[]], [["Client", "% paid"], ["Ann", 30]]),
        (write_sheet, [["Weight", 1], ["Near", 4]], [[]], [["Size", 500], ["Far", 30]]),
        *(
            (write, [["Product", "Price"], ["Nail", 1]], [], [["Client", "Age"], ["Ann", 30]])
            for write in (write_sheet, write_csv, write_word, write_html, write_markdown)
        ),
    ],
)
def test_a_row_that_may_be_a_header_is_shown_under_the_header(write, first, gap, second):
    header, (name, value) = second
    rows = [*first, first[1], *gap, header, *([f"{name}{n}", value] for n in range(200))]
    lines = [line for line in best(write(rows), f"{name}150")["content"].split("\n") if "---" not in line]
    assert first[0][0] in lines[0] and header[0] in lines[1]


@pytest.mark.parametrize("write", [write_sheet, write_csv, write_word, write_html, write_markdown])
@pytest.mark.parametrize(
    "rows",
    [
        [["Ann", 1], ["Odd", "absent"], ["Bob", 2]],
        [["Ann", 1], ["Feature", "Basic"], ["Bob", 2]],
        [["Ann", "20 for each of them"], ["Odd", "The whole room"], ["Bob", "30% of the room"]],
        [["Seats", 1], ["Audit", "Yes"], ["Guests", 2], ["Odd", "Email"], ["Tickets", 3]],
        [Across(["Limits"]), ["Seats", 1], Across(["Help"]), ["Odd", "Email"], ["Audit", "Yes"]],
    ],
)
def test_words_among_figures_are_left_alone(write, rows):
    text = shown(write([["Feature", "Basic"], *rows, *([f"Pin{n}", n] for n in range(200))]), "Pin150")
    assert text.count("Basic") == 1 and "Odd" not in text


@pytest.mark.parametrize("write", [write_sheet, write_csv])
def test_a_row_in_doubt_displaces_no_group(write):
    rows = [["Drug", "Dose"], ["Children"], ["Aspirin", 1], [], ["Odd", "ask"], *([f"Pin{n}", n] for n in range(200))]
    assert "Children" in shown(write(rows), "Pin150")


@pytest.mark.parametrize("write", [write_sheet, write_csv])
@pytest.mark.parametrize(
    "rows",
    [
        [[1, "Aspirin", 9], [2, "Codeine", 2], [], ["Children"]],
        [["", "Adults"], [1, "Aspirin", 9], [2, "Codeine", 2], ["", "Children"]],
    ],
)
def test_a_group_is_named_after_a_blank_row_or_as_the_first_was(write, rows):
    text = shown(write([["No", "Drug", "Dose"], *rows, *([n, f"Pin{n}", n] for n in range(200))]), "Pin150")
    assert "Children" in text and "Dose" in text and "Adults" not in text


@pytest.mark.parametrize("write", [write_sheet, write_word, write_html, write_csv, write_markdown])
@pytest.mark.parametrize("kind", [Across, list])
def test_each_row_keeps_its_group(write, kind):
    rows = [["Drug", "Dose"]]
    for group in ("Adults", "Children"):
        rows += [kind([group]), *([f"{group[0]}drug{n}", 100 + n] for n in range(90))]
    search = LocalSearch(write(rows))
    for word, group, other in [
        ("Adrug80", "Adults", "Children"),
        ("Cdrug0", "Children", "Adults"),
        ("Cdrug80", "Children", "Adults"),
    ]:
        (hit,) = search.invoke(word)
        header, *body = hit["content"].split("\n")
        assert group not in header and group in "".join(body) and other not in str(hit)


@pytest.mark.parametrize("write", [write_sheet, write_word, write_html])
def test_a_group_that_is_named_above_the_header_is_no_caption(write):
    rows = [
        Across(["Adults"]),
        ["Drug", "Dose"],
        ["Aspirin", 9],
        Across(["Children"]),
        *([f"Drug{n}", n] for n in range(150)),
    ]
    text = shown(write(rows), "Drug140")
    assert "Children" in text and "Dose" in text and "Adults" not in text


@pytest.mark.parametrize("write", [write_sheet, write_csv])
@pytest.mark.parametrize(
    "rows",
    [
        [["North"], ["Ann", "Oban"], ["Bob", "Ayr"], [], ["South"], ["Cy", "Rye"], ["Di", "Deal"]],
        [[], [], ["Ann", "Oban"], [], [], ["Bob", "Ayr"], [], [], ["Cy", "Rye"], [], [], ["Di", "Deal"]],
        [["Ann", "Oban"], ["Bob", "Ayr"], [], [], ["Cy", "Oban"], ["Di", "Deal"]],
        [["Ann", "Oban"], ["Bob", "Ayr"], [], ["Cy", "Rye", "", "new"], ["Di", "Deal", "", "new"]],
    ],
)
def test_a_table_of_words_goes_on_after_a_break(write, rows):
    header = best(write([["Name", "Town"], *rows]), "Di")["content"].split("\n")[0]
    assert header.startswith(("| Name | Town |", "Name,Town"))


def test_a_sparse_table_under_a_note_has_its_header():
    rows = [["Made by", "Ann"], ["Guest", "Room", "Extras", "Remarks"], *([f"Party{n}", n] for n in range(200))]
    assert best(write_csv(rows), "Party150")["content"].startswith("Guest,Room")


def test_a_lone_header_cell_in_html_names_a_group():
    page = "<table><tr><th>Drug<th>Dose\n<tr><th>Adults\n<tr><td>Aspirin<td>9\n<tr><td>Codeine<td>2</table>"
    hit = best("a.html", "Aspirin", page)
    assert (row_of(hit, "Aspirin"), hit["lines"]) == ({"Drug": "Aspirin", "Dose": "9"}, [1, 4])


def test_a_row_with_values_missing_names_no_group():
    rows = [["Crop", "Sold"], ["Chard", 1], ["Kale"], *([f"Bean{n}", n] for n in range(200))]
    assert "Kale" not in shown(write_sheet(rows), "Bean150")


def test_every_part_of_a_long_table_has_its_caption():
    rows = "".join(f"<tr><td>Ship{n}<td>{n}" for n in range(200))
    page = f"<table><caption>Tons in 2023</caption><tr><th>Ship<th>Tons{rows}</table>"
    assert best("a.html", "Ship150", page)["title"] == "a: Tons in 2023"


@pytest.mark.parametrize("header", ["<th>Plan<th>Backups", "<td>Plan<td>Backups"])
@pytest.mark.parametrize(
    "cell",
    [
        "<img src=tick.png alt=Yes>",
        "<svg><title>Yes</title></svg>",
        "<i class=tick aria-label=Yes></i>",
        "<h3>Yes</h3>",
        "<pre>Yes</pre>",
        "Yes<img alt=No hidden>",
    ],
)
def test_whatever_an_html_cell_holds_stays_in_its_column(header, cell):
    hit = best("a.html", "Gold", f"<table><tr>{header}<tr><td>Gold<td>{cell}<tr><td>Free<td>No</table>")
    assert row_of(hit, "Gold") == {"Plan": "Gold", "Backups": "Yes"}


EVERY_WRITER = [write_sheet, write_csv, write_word, write_html]


def cells_in(hit):
    lines = [line for line in hit["content"].split("\n") if "---" not in line]
    return [[cell.strip() for cell in line.strip("|").replace(",", "|").split("|")] for line in lines]


@pytest.mark.parametrize("write", EVERY_WRITER)
@pytest.mark.parametrize(
    "top",
    [
        [["Town", "Rain", "Heat", "Wind", "Cost"], ["", "mm", "°C", "km/h", "£000"]],
        [["Town", "Rent", "Rates", "Pay", "Cost"], ["Unit", "£000", "£000", "£000", "£000"]],
        [["Town", "Rain", "Heat", "Wind", "Cost"], ["", "", "", "km/h", ""]],
        [["Town", "Men", "", "Women", ""], ["", "In work", "Out", "In work", "Out"]],
        [["", "Men", "Men", "Women", "Women"], ["", "Young", "Old", "Young", "Old"], ["", "%", "kg", "%", "kg"]],
    ],
)
def test_units_and_further_names_are_repeated_and_not_fused(write, top):
    rows = [*top, *([f"Place{n}", n, n, n, n] for n in range(150))]
    assert cells_in(best(write(rows), "Place140"))[: len(top)] == top


@pytest.mark.parametrize("write", EVERY_WRITER)
def test_further_names_are_repeated_above_words_too(write):
    top = [["Name", "Rate our", "Verdict"], ["", "Staff", "Rooms"]]
    rows = [*top, *([f"Guest{n}", "Good", "Poor"] for n in range(150))]
    assert cells_in(best(write(rows), "Guest140"))[:2] == top


@pytest.mark.parametrize("write", EVERY_WRITER)
@pytest.mark.parametrize("missing", ["ND", ".."])
def test_a_first_row_with_no_figures_is_data_if_later_rows_are_like_it(write, missing):
    rows = [["Site", "Lead", "Zinc"], ["Ayr", missing, missing], ["Rye", 1, 2], ["Oban", missing, missing]]
    assert "Ayr" not in shown(write([*rows, *([f"Well{n}", n, n] for n in range(150))]), "Well140")


def test_a_groups_name_is_not_fused_into_a_header_of_merged_cells():
    page = "<table><tr><td><td colspan=2>2024<td colspan=2>2023"
    for group in ("Revenues", "Expenses"):
        page += f"<tr><td>{group}<td><td><td><td>"
        page += "".join(f"<tr><td>{group[0]}item{n}<td>$<td>{n}<td>$<td>{n}" for n in range(90))
    rows = cells_in(best("a.html", "Eitem80", page))
    assert [row[:2] for row in rows[:2]] == [["", "2024"], ["Expenses", ""]]


def test_a_markdown_table_repeats_its_units():
    text = shown(write_markdown([["Town", "Rain"], ["", "mm"], *([f"Place{n}", n] for n in range(200))]), "Place150")
    assert "|  | mm |" in text


def pivot():
    rows = [["Region", "Town", "Shop", "Sold"]]
    for region in ("North", "South"):
        for town in ("Ayr", "Rye"):
            rows += [[region * (town == "Ayr"), f"{region}{town}", "first", 1]]
            rows += [["", "", f"{region}{town}{n}", 1] for n in range(80)]
    return rows


@pytest.mark.parametrize("write", EVERY_WRITER)
def test_a_pivot_tables_row_keeps_the_names_that_it_leaves_blank(write):
    rows = cells_in(best(write(pivot()), "SouthRye60"))
    assert [row[:2] for row in rows[1:] if any(row[:2])] == [["South", "SouthAyr"], ["", "SouthRye"]]


@pytest.mark.parametrize("write", [write_sheet, write_csv])
def test_a_row_after_a_blank_may_end_the_group(write):
    rows = [["Item", "Worth"], ["Fixed assets"], ["Land", 1], ["Total", 1], [], ["Current assets", 99]]
    assert "Current assets" in shown(write([*rows, *([f"Pin{n}", n] for n in range(200))]), "Pin150")


@pytest.mark.parametrize("write", [write_sheet, write_csv])
@pytest.mark.parametrize("first_group", [[], [["Head office"]]])
def test_a_list_of_words_under_a_title_keeps_its_header_in_each_group(write, first_group):
    rows = [["Staff"], [], ["Name", "Town"], *first_group, ["Ann", "Oban"], ["Bob", "Ayr"], [], ["Branches"]]
    hit = best(write([*rows, *([f"Clerk{n}", "Rye"] for n in range(200))]), "Clerk150")
    header, group = cells_in(hit)[:2]
    assert (header, group[0]) == (["Name", "Town"], "Branches")


@pytest.mark.parametrize("rows", [20, 200])
@pytest.mark.parametrize(
    "page",
    [
        "{0}<p>Table 1: 2022</p>{1}<p>Table 2: 2023</p>{2}<p>Table 3: 2024</p>",
        "<p>The results follow.</p>{0}<p>Table 1: 2022</p>{1}<p>Table 2: 2023</p>{2}<p>Table 3: 2024</p>",
        "<p>Table 1: 2022</p>{0}<p>Table 2: 2023</p>{1}<p>Table 3: 2024</p>{2}<p>Table 4 is lost.</p>",
        "{0}<p>In 2023</p>{1}<p>In 2024</p>{2}<p>Ask for more.</p>",
        "<figure>{1}<figcaption>In 2023</figcaption></figure><figure>{2}<figcaption>In 2024</figcaption></figure>{0}",
    ],
)
def test_a_caption_goes_with_its_own_table_from_above_or_below(page, rows):
    tables = [
        "<table><tr><th>Ship<th>Tons" + "".join(f"<tr><td>{name}{n}<td>{n} long tons" for n in range(rows)) + "</table>"
        for name in ("Barge", "Ketch", "Sloop")
    ]
    Path("a.html").write_text(page.format(*tables))
    text = shown("a.html", f"Ketch{rows - 1}")
    assert "2023" in text and "2022" not in text and "2024" not in text


@pytest.mark.parametrize("write", [write_sheet, write_csv, write_html])
def test_a_table_that_is_read_in_full_has_each_row_once(write):
    (whole,) = LocalSearch(write(pivot())).whole_for("List all that each shop sold", 20_000)
    assert cells_in(whole) == [list(map(str, row)) for row in pivot()]


@pytest.mark.parametrize("seed", range(20))
def test_no_layout_loses_a_value(seed):
    chance = random.Random(seed)
    forms = ["", "", "w{}x", "W{}x", "7{}", "{} kg", "Name"]
    rows = [
        [chance.choice(forms).format(f"{row:03}{column}") for column in range(chance.choice([0, 1, 4, 4, 4]))]
        for row in range(150)
    ]
    file = File("a.csv", Path(write_csv(rows)).read_bytes())
    text = "\n".join(chunk.content for document in read(file) for chunk in chunks_of(document))
    assert [cell for row in rows for cell in row if cell not in text] == []
