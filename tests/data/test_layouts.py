"""The same rows, however the file frames them."""

import gzip
import io
import sys
import zipfile

import pytest
from sales_file import BODY, EXPECTED, HEADER, PLAIN

from tailwise import DataError, read_table
from tailwise.data import ReadWarning, read, source


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("sales.csv", text)
    return packed.getvalue()


FORMS = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 2),
    "doubled carriage returns": PLAIN.replace("\n", "\r\r\n"),
    "no last line end": PLAIN.strip(),
    "end-of-file mark": PLAIN + "\x1a",
    "semicolons": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "padded": PLAIN.replace(",", " , "),
    "trailing delimiters": PLAIN.replace("\n", ",,\n"),
    "trailing delimiters below the header": HEADER + BODY.replace("\n", ",\n"),
    "empty first column": "," + PLAIN.replace("\n", "\n,"),
    "declared delimiter": "sep=;\n" + PLAIN.replace(",", ";"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "windows-1252": PLAIN.encode("cp1252"),
    "separate accents": PLAIN.replace("ü", "u\u0308"),
    "nul padding": PLAIN.replace("Bern", "Bern\0"),
    "gzip": gzip.compress(PLAIN.encode()),
    "gzipped utf-16": gzip.compress(PLAIN.encode("utf-16")),
    "zip": zipped(PLAIN),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_way_of_saving_changes_nothing(saved, form):
    frame = read(saved(FORMS[form], ".dat")).frame
    assert (frame.columns, frame.rows()) == (["town", "sold", "price"], EXPECTED)


def test_a_long_row_is_refused_by_number(saved):
    with pytest.raises(DataError, match="Row 3 has more cells than the 3"):
        read_table(saved(PLAIN.replace(",20\n", ",1,020\n")))


def test_quoted_line_breaks_and_bare_quotes_stay_in_their_cells(saved):
    text = 'item,price\n"two\nlines",1\n12" pipe,2\nvalve,3\n6" pipe,4\n"say ""hi""",5\n'
    items = ["two\nlines", '12" pipe', "valve", '6" pipe', 'say "hi"']
    assert read_table(saved(text)).rows() == list(zip(items, range(1, 6), strict=True))


def test_a_quote_left_open_is_refused(saved):
    with pytest.raises(DataError, match="Row 3 opens a quote"):
        read_table(saved(PLAIN.replace("Bern", '"Bern')))


@pytest.mark.parametrize(
    "body",
    [
        '"big one,10\nplain,20\nsize 5",30\n',
        '"big one,10\r\nsize 5",30\r\n',
        '"big one,10\nplain,20\nsize 5",30\n12" pipe,4\n',
    ],
)
def test_stray_quotes_that_pair_up_are_refused_by_their_row(saved, body):
    path = saved(f"item,price\nvalve,1\n{body}tap,2\n")
    with pytest.raises(DataError, match=r"Row 3 opens a quote that closes .* --keep 3"):
        read_table(path)
    assert read_table(path, keep=3)["price"][1] == 30


def test_stray_quotes_are_refused_in_any_columns_and_among_words_alone(saved):
    for text in (
        'id,item,size,price\n1,a,S,5\n2,"big one,M,6\n3,c,S,7\n4,d,size 5",8\n5,e,L,9\n',
        'name,price,note\na,1,x\nb,2,"big one\nc,,x\nd,POA,x\ne,3,size 5"\nf,4,y\n',
        'item,shop\na,x\n"big one,y\nc,x\nsize 5",y\n',
    ):
        with pytest.raises(DataError, match="Row 3 opens a quote"):
            read_table(saved(text))


@pytest.mark.parametrize("address", ["12 High St,\nLondon", "Flat 2, 12 High St\nLondon, N1"])
def test_an_address_of_two_lines_is_one_cell(saved, address):
    frame = read_table(saved(f'address,price\nBath,1\n"{address}",5\nRye,2\n'))
    assert frame.rows() == [("Bath", 1), (address, 5), ("Rye", 2)]


def test_short_rows_are_filled_with_missing(saved):
    assert read_table(saved("a,b,c\n1,2\n3,4,5\n6,7\n"))["c"].to_list() == [None, 5, None]


@pytest.mark.parametrize("name", ["a", '"a"', '"a,b"', '5" pipe'])
def test_a_short_row_among_full_ones_is_reported(saved, name):
    text = f"name,rooms,baths,price\n{name},2,1,100\nb,3,200\nc,4,2,\nd,4,2,400,\n"
    with pytest.warns(ReadWarning, match="fewer cells in row 3 than the 4"):
        read_table(saved(text))


def test_labels_after_a_block_of_decimals_are_not_respelled_in_silence(saved, monkeypatch):
    monkeypatch.setattr(source, "FIRST_BLOCK_BYTES", 2000)
    codes = [f"{n}.10" for n in range(400)] + [f"V{n}" for n in range(900)]
    path = saved("code,y\n" + "".join(f"{code},1\n" for code in codes))
    with pytest.raises(DataError, match="--categorical code"):
        read_table(path)
    assert read_table(path, categorical="code")["code"].to_list() == codes


@pytest.mark.parametrize("cell", ["inf", "soon"])
def test_a_late_word_among_decimals_is_named(saved, monkeypatch, cell):
    monkeypatch.setattr(source, "FIRST_BLOCK_BYTES", 2000)
    with pytest.raises(DataError, match=f"row 902 holds '{cell}'"):
        read_table(saved("x,y\n" + "".join(f"{n}.5,1\n" for n in range(900)) + f"{cell},1\n"))


def test_gaps_and_filler_among_late_decimals_are_read_as_early_ones(saved, monkeypatch):
    monkeypatch.setattr(source, "FIRST_BLOCK_BYTES", 2000)
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    odd = {500: "a,", 700: ",", 900: "name,x", 1100: "a,NA", 1300: "a,nan", 1500: "a"}
    frame = read(saved("name,x\n" + "".join(f"{odd.get(n, 'a,1.5')}\n" for n in range(1700)))).frame
    assert (frame.height, frame["x"].null_count(), frame["x"].sum()) == (1698, 4, 1694 * 1.5)


def test_a_file_without_a_header_keeps_its_first_row(saved):
    table = read(saved(BODY))
    assert table.frame.rows() == EXPECTED
    assert "No row names the columns" in table.notes[0]


def test_repeated_and_pattern_like_names_stay_apart(saved):
    assert read_table(saved("a,a,*,\n1,2,3,4\n")).columns == ["a_1", "a_2", "(*)", "column_4"]


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert read_table("-").rows() == EXPECTED


def test_what_comes_in_a_later_block_counts_as_much(saved, monkeypatch):
    monkeypatch.setattr(source, "FIRST_BLOCK_BYTES", 2000)
    monkeypatch.setattr(source, "BLOCK_BYTES", 500)
    rows = [f'{i},{i},{i}.5,"x\n{i}"\n' for i in range(1, 600)]
    text = "code,n,y,note\n" + "".join(rows) + '007,"1,200",$3.25,é\nTotal,1,2,\n'
    table = read(saved(text.encode("cp1252")))
    expected = [(str(i), i, i + 0.5, f"x\n{i}") for i in range(1, 600)]
    assert table.frame.rows() == [*expected, ("007", 1200, 3.25, "é")]
    assert table.lines.to_list() == list(range(2, 602))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (HEADER, "no rows of data"),
        (FORMS["gzip"][:-12], "cannot be unpacked"),
        (FORMS["zip"][:-12], "cannot be unpacked"),
        (b"PAR1 and then nothing of the kind", "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged, has a password"),
        (bytes(range(256)) * 4, "not delimited text"),
        ('[{"a": 1}]', "not delimited text"),
        (PLAIN.encode("utf-16-le"), "--encoding utf-16-le"),
    ],
    ids=range(9),
)
def test_what_is_no_table_is_refused(saved, content, message):
    with pytest.raises(DataError, match=message):
        read_table(saved(content))


def test_names_match_whatever_their_case_unless_two_would(saved):
    path = saved("Price,PRICE,Town\n1,2,a\n")
    assert read_table(path, drop=" town,PRICE").columns == ["Price"]
    with pytest.raises(DataError, match="could be any of 'Price', 'PRICE'"):
        read_table(path, drop="price")
    with pytest.raises(DataError, match="Did you mean 'Town'"):
        read_table(path, drop="twon")
