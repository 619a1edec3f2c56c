import numpy as np
import pytest

CLEAN = "size,city,y\n1.5,Köln,yes\n2,New York,no\n-3.25,Köln,no\n40,Oslo,yes\n"
BODY = CLEAN.partition("\n")[2]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "semicolons and decimal commas": GERMAN,
    "Excel's sep line": "sep=;\n" + GERMAN,
    "title with commas over semicolons": "Survey, spring, 2024\n\n" + GERMAN,
    "bars": CLEAN.replace(",", " | "),
    "aligned": CLEAN.replace(",", "   ").replace("New York", '"New York"'),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("New York", '"New York"'),
    "single quotes": "'" + CLEAN.replace(",", "','").replace("\n", "'\n'")[:-1],
    "decomposed accents": CLEAN.replace("ö", "o\u0308", 1),
    "target in capitals": CLEAN.replace(",y\n", ", Y \n"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "title": "Customers\n" + CLEAN,
    "padded title and remark": "Customers,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "title as wide as the table": "Customers, spring, final\n" + CLEAN,
    "title wider than the table": "Customers, north, spring, 2024, final\n" + CLEAN,
    "comments": "# one, two, three\n# four\n" + CLEAN.replace("-3", "# checked\n-3"),
    "numpy's header": "# " + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in data only": "size,city,y\n" + BODY.replace("\n", ",\n"),
    "trailing separators on some rows": CLEAN.replace("no\n", "no,\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,")[:-1],
    "index from pandas": ",size,city,y\n"
    + "".join(f"{at},{line}\n" for at, line in enumerate(BODY.splitlines())),
    "repeated header": CLEAN.replace("-3", "size,city,y\n-3"),
    "footer": CLEAN + "\nSource: the shop\n",
    "totals": CLEAN + "Total,,2\n",
    "end-of-file mark": CLEAN + "\x1a",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_form_reads_like_the_clean_file(read, content):
    dataset = read(content)
    assert dataset.feature_names == ("size", "city")
    assert dataset.categories == (None, ("Köln", "New York", "Oslo"))
    assert dataset.matrix().tolist() == [[1.5, 0], [2, 1], [-3.25, 0], [40, 2]]
    assert [dataset.classes[code] for code in dataset.y] == ["yes", "no", "no", "yes"]
    assert dataset.unlabelled_rows == 0


@pytest.mark.parametrize("form", ["title", "comments", "repeated header", "footer", "totals"])
def test_what_is_set_aside_is_noted(read, form):
    assert read(FORMS[form]).notes
    assert not read(CLEAN).notes


@pytest.mark.parametrize("sep", [";", "\t", " "])
def test_decimal_commas_without_a_header_are_not_separators(read, sep):
    dataset = read("1,5;a\n2,5;b\n3,5;a\n".replace(";", sep), target=1, header=False)
    assert dataset.matrix().tolist() == [[1.5], [2.5], [3.5]]


def test_a_list_inside_a_field_does_not_set_the_separator(read):
    assert read("tags,y\n1;2;3,p\n4;5;6,q\n", target=1, header=True).feature_names == ("tags",)


def test_doubled_tabs_pad_but_an_empty_field_between_tabs_is_missing(read):
    padded = read("a\tb\ty\n1\t\t2\tp\n3\t4\tq\n5\t6\tp\n")
    assert padded.matrix().tolist() == [[1, 2], [3, 4], [5, 6]]
    np.testing.assert_array_equal(
        read("a\tb\ty\n1\t\tp\n3\t4\tq\n").matrix(), [[1, np.nan], [3, 4]]
    )


def test_apostrophes_and_inches_are_text(read):
    dataset = read("a,y\n'tis,p\nO'Neil,q\n5\" disk,p\n")
    assert dataset.categories == (("'tis", '5" disk', "O'Neil"),)


def test_times_separated_by_spaces_are_not_libsvm(read):
    assert read("a t y\n1 12:30 p\n2 13:45 q\n").feature_names == ("a", "t (hour)")


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", {}, "empty"),
        ("a,y\n", {}, "only one row"),
        ("a\n1\n2\n", {}, 'option "sep"'),
        ("a,b,y\n1,2,p\n3,q\n5,6,p\n", {}, "t.csv:3: the row has 2 fields"),
        ("a,b,y\n1,2,p\n3,4,q\n5,6", {}, "t.csv:4: the row has 2 fields"),
        ("a,b,y\n1,2,p\n3,4,5,q\n5,6,p\n", {}, "t.csv:3: the row has 4 fields"),
        ("a,b,y,\n1,2,p,\n3,4,5,q,\n5,6,p,\n", {}, "t.csv:3: the row has 4 fields"),
        ("a,b,y\n1,2,p,\n3,q,\n5,6,p,\n", {}, "t.csv:3: the row has 2 fields"),
        ("a,y\nr1,1,p\nr2,2,q\nr3,3,p\n", {}, "the table has 2 columns"),
        ('a,b,y\n1,"x,p\n2,"z,q\n3,w,p\n4,w,q\n', {}, "t.csv:2: a quote opens"),
        ('a,b,y\n1,x,p\n2,z,q\n3,w,"p\n', {}, "t.csv:4: a quote opens"),
        ("a,y\n1,p\n2,é\n".encode("cp1252"), {}, "t.csv:3: the file is not UTF-8"),
        (CLEAN.encode("utf-16"), {}, 'option "encoding"'),
        (CLEAN, {"encoding": "klingon"}, "not a known text encoding"),
        (CLEAN, {"encoding": "utf-16"}, "not utf-16"),
        (CLEAN, {"sep": "::"}, "cannot separate"),
        (CLEAN, {"sheet": 0}, '"sheet" does not apply'),
    ],
)
def test_refusal_names_its_cause(refusal, content, options, words):
    assert words in refusal(content, **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encoding_is_an_option(read, encoding):
    assert read(CLEAN.encode(encoding), encoding=encoding).categories[1][0] == "Köln"


def test_sep_is_an_option(read):
    assert read(CLEAN.replace(",", ":"), sep=":").matrix().shape == (4, 2)


@pytest.mark.parametrize("quoted_break", [False, True])
def test_messages_give_the_true_line_far_into_a_file(refusal, quoted_break):
    row = f'1.25,"one{chr(10) if quoted_break else " "}{"two " * 30}",p\n\n'
    content = "Title\n\na,b,y\n" + row * 40_000 + "oops,x,q\n" + row
    line = content.count("\n", 0, content.index("oops")) + 1
    assert refusal(content).startswith(f't.csv:{line}: column "a": "oops"')


@pytest.mark.parametrize(
    ("content", "target", "rows"),
    [
        ("a,b,y\n1,2,p\n3,4,q\n", 2, 2),
        ("1,2,p\n3,4,q\n5,6,p\n", 2, 3),
        ("colour,shape,y\nred,round,p\nblue,flat,q\n", "y", 2),
        ("2019,2020,y\n1,2,p\n3,4,q\n", "y", 2),
        ("length,spam\n1,spam\n3,ham\n", "spam", 2),
        ("word,spam\nbuy,spam\nhello,ham\n", "spam", 2),
    ],
)
def test_a_clear_first_row_needs_no_option(read, content, target, rows):
    assert len(read(content, target=target).y) == rows


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("red,round,p\nblue,flat,q\nblue,flat,r\n", 2),
        ("oops,2,p\n3,4,q\n5,6,p\n", 2),
        ("0,1,2\n3,4,2\n5,6,1\n", 2),
        ("2019,2020,y\n1,2,p\n3,4,q\n", 2),
        ("1,2,yes\n3,4,no\n5,6,yes\n", "yes"),
        ("1,2,yes\n3,4,no\n5,6,yes\n", "class"),
    ],
)
def test_a_doubtful_first_row_is_never_taken_silently(refusal, content, target):
    assert '"header"' in refusal(content, target=target)


def test_a_sparse_first_row_of_data_is_not_a_title(read):
    dataset = read("1,,,p\n3,4,5,q\n5,6,7,p\n", target=3, header=False)
    assert dataset.matrix()[:, 0].tolist() == [1, 3, 5]


def test_rows_with_only_a_label_are_neither_headers_nor_footers(read):
    dataset = read("a,b,y\nu,v,p\nu,v,p\n,,q\n,,007\n,,r\n")
    assert [dataset.classes[code] for code in dataset.y] == ["p", "p", "q", "007", "r"]


def test_a_header_read_as_data_is_pointed_out(refusal):
    assert '"header" to true' in refusal(CLEAN, target=2, header=False)


def test_unannounced_totals_are_refused(refusal):
    message = refusal("a,b,y\n1,2,1\n3,4,0\n5,6,1\n7,8,1\n16,20,3\n")
    assert message.startswith("t.csv:6: the last row holds the totals")


FIRMS = "company,x,y\nAcme,1.5,10\nBolt,0.25,30\nCore,4,20\n"


@pytest.mark.parametrize(
    ("last", "rows"),
    [("Total,2,25", 4), ("Mean,3,12", 4), ("Total,5.75,60", 3), ("Average,1.9,20", 3)],
)
def test_a_last_row_is_a_summary_only_if_its_numbers_are(read, last, rows):
    assert len(read(f"{FIRMS}{last}\n", task="regression").y) == rows


def test_a_total_that_is_neither_the_sum_nor_like_the_others_is_refused(refusal):
    assert 't.csv:5: "Total" may be a summary or a row' in refusal(f"{FIRMS}Total,50,900\n")


@pytest.mark.parametrize("last", ["Total,-0.5", "Total,1.75", "Total,", "Big Oil,"])
@pytest.mark.parametrize("header", ["company,x\n", ""])
def test_every_line_with_the_tables_fields_is_a_row_to_predict(read, new, last, header):
    dataset = read(FIRMS, task="regression", categorical="company")
    rows = f"{header}Small Oil,\nAcme,1.5\nBolt,0.25\n{last}\n"
    assert len(new(rows, dataset, header=bool(header)).X) == 4
    assert len(new(f"{rows}Source: the register\n", dataset, header=bool(header)).X) == 4
