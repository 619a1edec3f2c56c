"""Numbers, categories, labels and the options that give columns their roles."""

import string

import numpy as np
import pandas as pd
import pytest

from rlr import Dataset, InputError

NAN = np.nan


def column(*cells, sep=";"):
    return f"a{sep}y\n" + "".join(f"{cell}{sep}{'pq'[at % 2]}\n" for at, cell in enumerate(cells))


def labelled(*labels):
    return "a,y\n" + "".join(f"{at},{label}\n" for at, label in enumerate(labels))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1e3", "+2", ".5", "3.", "-1.5E-2"], [1000, 2, 0.5, 3, -0.015]),
        (["1,5", "2", "1,234"], [1.5, 2, 1.234]),
        (["1,234E+05", "2,500E-01"], [123_400, 0.25]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1,234.5", "2,000", "12,34,567"], [1234.5, 2000, 1234567]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["1 234,5", "2\u202f000", "3'000"], [1234.5, 2000, 3000]),
        (["−2.5", "(3.5)", "4.5-"], [-2.5, -3.5, -4.5]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        ([" $-   ", "$1,619.75 ", "$ -", " $  12.50"], [0, 1619.75, 0, 12.5]),
        (["- €", "2,50 €"], [0, 2.5]),
        (["42:33:00", "1:00:30.5", "", "-0:01:00"], [153_180, 3630.5, NAN, -60]),
        (["1 days 18:33:00", "0 days 00:00:05", "-1 days +23:00:00"], [153_180, 5, -3600]),
        (["42:33", "5:06"], [2553, 306]),
        (["08", "11", "12"], [8, 11, 12]),
        (["12,3 %", "5%", "0"], [0.123, 0.05, 0]),
        (["1", "", "?", "NA", "n/a", "None", " 2 "], [1, NAN, NAN, NAN, NAN, NAN, 2]),
    ],
)
def test_number_spellings(read, cells, values):
    np.testing.assert_array_equal(read(column(*cells)).matrix()[:, 0], values)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1", "2", "twelve"], 't.csv:4: column "a": "twelve" is not a number'),
        (["1", "2", "3", "4", *["unknown"] * 9], 't.csv:6: column "a": "unknown"'),
        (["1", "-inf", "2"], 't.csv:3: column "a": "-inf" is infinite'),
        (["1", "1e999"], "infinite"),
        (["1.5", "2,5", "3.5"], 't.csv:3: column "a": "2,5" is not a number with a decimal point'),
        (["1.2.3", "2.5"], 't.csv:2: column "a": "1.2.3"'),
        (["950", "1,234"], 't.csv:3: column "a": "1,234" is ambiguous'),
        (["950", "1.234"], "ambiguous"),
        (["1.234", "2.345", "1,5"], "ambiguous"),
        (["25:00:00", "1:00:00", "long"], 't.csv:4: column "a": "long" is not a number'),
        (["12", "13.5", "1:30"], '"1:30" is not a number'),
        (["25:00:00", "1:00:00", "12"], '"12" may be hours or minutes'),
        (["59:30", "1:02:10"], "may be hours or minutes"),
        (["12%", "13"], 'is not in "%"'),
        (["$12", "€13"], 'is not in "$"'),
        ([f"{number} kg" for number in range(12)], "with a unit"),
    ],
)
def test_a_doubtful_number_is_refused_with_its_line(refusal, cells, words):
    assert words in refusal(column(*cells))


def test_decimal_settles_an_ambiguous_mark(read, refusal):
    assert read(column("1,234", "5"), decimal=",").matrix()[0, 0] == 1.234
    assert read(column("1,234", "5"), decimal=".").matrix()[0, 0] == 1234
    assert read(column("1.234", "5"), decimal=",").matrix()[0, 0] == 1234
    assert "decimal comma" in refusal(column("1.5", "5"), decimal=",")
    assert "not a decimal mark" in refusal(column("1", "5"), decimal=";")


def test_other_columns_settle_an_ambiguous_mark(read, refusal):
    assert read("a;b;y\n1.234;0,5;p\n950;2;q\n").matrix()[0].tolist() == [1234, 0.5]
    assert read('a,b,y\n"1,234",0.5,p\n950,2,q\n').matrix()[0].tolist() == [1234, 0.5]
    assert read("a,y\n1.234,p\n950,q\n").matrix()[0, 0] == 1.234
    assert "ambiguous" in refusal('a,b,y\n1.234,"1,2",p\n9.500,3,q\n')


def test_missing_matches_words_and_numbers(read):
    dataset = read(column("1", "-999.0", "Unknown", "inf"), missing=["-999", "unknown", "inf"])
    np.testing.assert_array_equal(dataset.matrix()[:, 0], [1, NAN, NAN, NAN])


def test_categorical_keeps_codes_as_typed_in_numeric_order(read):
    dataset = read(column("10", "007", "9", "7"), categorical="a")
    assert dataset.categories == (("007", "7", "9", "10"),)
    assert dataset.matrix()[:, 0].tolist() == [3, 0, 2, 1]


def test_na_is_missing_among_words_but_a_code_among_codes(read):
    words = read(column("None", "Some", "NA"))
    assert words.categories == (("None", "Some"),)
    assert '"NA" as missing' in str(words.notes[0])
    assert read(column("EU", "AS", "NA")).categories == (("AS", "EU", "NA"),)


@pytest.mark.parametrize(
    "date", ["2024-01-31", "31.01.2024", "1/31/24", "31 Jan 2024", "2024-01-31T10:00:00Z"]
)
def test_constant_dates_are_left_out_with_a_note_unless_categorical(read, date):
    content = f"a,when,y\n1,{date},p\n2,{date},q\n"
    assert read(content).feature_names == ("a",)
    assert read(content).notes[0].code == "constant_dates_left_out"
    assert read(content, categorical="when").categories[1] == (date,)


def test_codes_that_are_padded_with_zeros_are_categories(read):
    dataset = read(column("10001", "00501", "10001"))
    assert dataset.categories == (("00501", "10001"),)
    assert [note.code for note in dataset.notes] == ["codes_read_as_categories"]


def test_a_few_levels_that_all_recur_are_categories_and_one_odd_cell_is_refused(read, refusal):
    assert read(column(*["0", "1", "2", "3+"] * 6)).categories == (("0", "1", "2", "3+"),)
    assert '"3+" is not a number' in refusal(column(*["0", "1", "2"] * 8, "3+"))


def test_numbers_among_many_other_codes_are_codes(read):
    tickets = [*range(100, 160), *(f"PC {at}" for at in range(15))] * 2
    assert len(read(column(*tickets)).categories[0]) == 75


def test_spellings_of_one_category_merge_into_the_commonest_unless_kept(read):
    content = column(*["Nice"] * 4, "NICE", "New York", "new  york")
    dataset = read(content)
    assert dataset.categories == (("New York", "Nice"),)
    assert '"NICE" and "Nice"' in str(dataset.notes[0])
    assert len(read(content, keep="a").categories[0]) == 4


@pytest.mark.parametrize("cells", [["AA", "Aa", "aa"], list(string.ascii_letters) * 2])
def test_letter_case_stays_where_it_is_the_meaning(read, cells):
    assert set(read(column(*cells)).categories[0]) == set(cells)


def test_spellings_of_one_group_are_one_group(read):
    assert read("g,a,y\nAnn,1,p\nANN,2,q\nBo,3,p\n", groups="g").groups.tolist() == [0, 0, 1]


def test_ranges_are_not_dates(read):
    assert read(column("10-14", "0-2")).categories == (("0-2", "10-14"),)


def test_repeated_and_empty_names_become_distinct(read, refusal):
    content = "a,a,,y\n1,2,3,p\n4,5,6,q\n"
    assert read(content).feature_names == ("a", "a (column 1)", "column 2")
    assert '2 columns are named "a"' in refusal(content, drop="a")


def test_labels_are_text(read):
    labels = ["None", "007", "7", "1.0", "1.10", "1.1"]
    dataset = read(labelled(*labels))
    assert [dataset.classes[code] for code in dataset.y] == labels


def test_spellings_of_one_label_merge_with_a_note(read):
    dataset = read(labelled("1", "1.0", "0", "0 "))
    assert (dataset.classes, dataset.y.tolist()) == (("0", "1"), [1, 1, 0, 0])
    assert dataset.notes[0].code == "spellings_merged"


@pytest.mark.parametrize("nothing", ["NA", "n/a", "NaN", "null", "#DIV/0!"])
def test_yes_in_any_case_is_one_class_and_na_is_none(read, nothing):
    content = labelled("Yes", "no", "yes", nothing, "YES", "Yes", "No", "no")
    dataset = read(content)
    assert (dataset.classes, dataset.y.tolist()) == (("no", "Yes"), [1, 0, 1, 1, 1, 0, 0])
    assert dataset.unlabelled_rows == 1
    assert len(read(content, keep="y").classes) == 6


def test_na_beside_two_codes_is_asked_about_and_among_more_is_a_class(read, refusal):
    assert "t.csv:4" in refusal(labelled("AD", "CN", "NA"))
    assert read(labelled("AD", "CN", "NA"), missing="NA").unlabelled_rows == 1
    assert "NA" in read(labelled("EU", "AS", "NA", "AF")).classes


def test_rows_with_no_label_are_left_out_and_counted(read):
    dataset = read(labelled("p", "", "q", "?", "tbd"), missing="tbd")
    assert (dataset.matrix()[:, 0].tolist(), dataset.unlabelled_rows) == ([0, 2], 3)


@pytest.mark.parametrize(
    ("positive", "other"),
    [
        ("1", "0"),
        ("+1", "-1"),
        ("10", "9"),
        ("Yes", "No"),
        ("TRUE", "FALSE"),
        ("positive", "negative"),
        ("present", "absent"),
        ("ckd", "notckd"),
        ("mild", "None"),
    ],
)
def test_the_positive_class_follows_the_words_not_the_rows(read, positive, other):
    assert read(labelled(positive, positive, other)).classes == (other, positive)
    assert read(labelled(other, other, positive)).classes == (other, positive)


def test_otherwise_the_rarer_class_is_positive_unless_told(read):
    content = labelled("ham", "spam", "spam")
    assert read(content).classes == ("spam", "ham")
    assert read(content, positive="Spam").y.tolist() == [0, 1, 1]
    assert read(labelled("0.0", "1.0"), positive="0").classes == ("1.0", "0.0")


def test_groups_and_dropped_columns_are_not_features(read):
    dataset = read("id,shop,a,y\nx,B,1,p\n2,A,2,q\n3,B,3,q\n", drop=0, groups="shop")
    assert (dataset.feature_names, dataset.groups.tolist()) == (("a",), [1, 0, 1])


def test_a_number_is_a_name_only_where_it_cannot_be_a_position(read, refusal):
    content = "a,2020,1,y\n5,6,7,p\n8,9,10,q\n"
    assert read(content, drop=2020).feature_names == ("a", "1")
    assert read(content, drop="1").feature_names == ("a", "2020")
    assert "1 is ambiguous" in refusal(content, drop=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": None}, "never guessed"),
        ({"target": "shops"}, 'no column "shops". Did you mean "shop"?'),
        ({"target": 9}, "from 0 to 3"),
        ({"target": "same"}, 'only one class, "k"'),
        ({"drop": "a", "keep": "a"}, 'both "drop" and "keep"'),
        ({"drop": "y"}, 'both "target" and "drop"'),
        ({"drop": ["a", "shop", "same"]}, "no feature is left"),
        ({"categorical": "zzz"}, 'The columns are "a", "shop", "same" and "y"'),
        ({"groups": "shop"}, "t.csv:3: the row has no value"),
        ({"positive": "r"}, 'one of "p" and "q"'),
        ({"target": "a", "positive": "1"}, "for two classes"),
    ],
)
def test_a_wrong_option_is_named(refusal, options, words):
    assert words in refusal("a,shop,same,y\n1,A,k,p\n2,,k,q\n3,B,k,q\n", **options)


def test_a_frames_bins_are_categories_and_its_periods_dates():
    bins, months = pd.cut([1, 5, 9] * 8, [0, 4, 10]), pd.period_range("2010", periods=24, freq="M")
    dataset = Dataset(pd.DataFrame({"bin": bins, "when": months}), [0, 1] * 12)
    assert list(dataset.X["bin"][:3]) == ["(0, 4]", "(4, 10]", "(4, 10]"]
    assert list(dataset.X["when (month)"]) == [*range(1, 13)] * 2


def test_a_frames_two_digit_numbers_as_text_are_numbers():
    ages = Dataset(pd.DataFrame({"a": map(str, [*range(20, 50)] * 2)}), [0, 1] * 30)
    assert list(ages.X["a"]) == [*range(20, 50)] * 2


@pytest.mark.parametrize(
    ("labels", "remedy"),
    [(["Y", "yes", "N", "no"] * 30, "one way"), ([10, 20, 30] * 39 + [97, 98, 99], "too rare")],
)
def test_labels_that_would_change_the_task_unseen_are_refused(labels, remedy):
    with pytest.raises(InputError, match=remedy):
        Dataset(np.zeros((120, 1)), labels)


@pytest.mark.parametrize("mark", ["-", "–", "."])
@pytest.mark.parametrize("numbers", [["1", "2", "3", "2"] * 8, ["1.5", "2"]])
def test_a_recurring_dash_among_few_numbers_is_no_category(read, refusal, mark, numbers):
    cells = [*numbers, *[mark] * 8]
    assert f'"{mark}" is not a number' in refusal(column(*cells))
    assert read(column(*cells), missing=mark).X["a"].isna().sum() == 8
    assert mark in read(column(*cells), categorical="a").categories[0]
    frame, y = pd.DataFrame({"a": cells}), np.arange(len(cells)) % 2
    with pytest.raises(InputError, match="is not a number"):
        Dataset(frame, y)
    assert Dataset(frame, y, missing=mark).categories == (None,)


def test_a_dash_is_no_date_and_no_class_among_numbers_but_a_level_among_signs(read, refusal):
    assert '"-" is not a date' in refusal(column("2024-01-31", "2024-03-15", *"---"))
    assert 't.csv:4: column "y": "-" may be a class' in refusal(labelled(*"01-" * 8))
    assert read(labelled(*"01-" * 8), missing="-").classes == ("0", "1")
    assert set(read(column(*"+0-" * 8)).categories[0]) == set("+0-")


def test_months_with_a_point_do_not_prove_the_targets_decimal_mark(refusal):
    assert "ambiguous" in refusal("t;y\n01.2015;1,234\n02.2015;2,345\n", task="regression")
