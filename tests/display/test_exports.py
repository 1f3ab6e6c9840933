import csv
import io

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import modelsel as ms
from modelsel.display.exports import as_csv, as_latex, as_markdown, flat

NAMES = ["<img src=x>", "$a$", "[b]", "a_%", "=1+1", "-x", "@y", "a|b", r"\input{x}", "*c* `d` &amp;"]


def named(names):
    return pd.DataFrame({"term": names, "=value": -1.5})


def test_csv_marks_formulas_as_text_and_leaves_numbers_alone():
    header, *rows = csv.reader(io.StringIO(as_csv(named(NAMES))))
    assert header == ["term", "'=value"]
    assert rows == [["'" * (name[0] in "=-@") + name, "-1.5"] for name in NAMES]


def test_markdown_reads_back_as_the_same_text():
    tokens = MarkdownIt("commonmark").enable("table").parse(as_markdown(named(NAMES)))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert ["".join(child.content for child in cell) for cell in cells[2::2]] == NAMES


def test_latex_escapes_text_and_sets_numbers_as_mathematics():
    table = pd.DataFrame({"term": NAMES[:5], "k": 2, "b_1": [-1.5, 2.5e-7, np.nan, np.inf, 0]})
    assert as_latex(table).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\hline",
        r"term & k & b\_1 \\",
        r"\hline",
        r"\textless{}img src=x\textgreater{} & 2 & $-1.5000$ \\",
        r"\$a\$ & 2 & $2.50\times 10^{-7}$ \\",
        r"{[}b{]} & 2 &  \\",
        r"a\_\% & 2 & $\infty$ \\",
        r"=1+1 & 2 & $0.0000$ \\",
        r"\hline",
        r"\end{tabular}",
    ]
    assert r"\textbackslash{}input\{x\}" in as_latex(named(NAMES))


def test_terms_are_a_sum_and_other_tuples_a_list():
    table = pd.DataFrame({"terms": [("a", "b"), ()], "tied": [(), (0.5, "bic")]})
    assert as_csv(flat(table)) == 'terms,tied\na + b,\n(intercept only),"0.5, bic"\n'


def test_a_result_exports_each_of_its_tables(tmp_path, birthwt):
    mix = ms.average("low ~ lwt + race + ht", birthwt)
    mix.export(tmp_path / "a.csv", "coefficients")
    read = pd.read_csv(tmp_path / "a.csv", index_col="term")
    pd.testing.assert_frame_equal(read, mix.coefficients, rtol=1e-14, check_names=False)
    mix.export(tmp_path / "a.MD")
    assert (tmp_path / "a.MD").read_text().splitlines()[2].startswith("| lwt + ht ")
    assert mix.to_frame("size").to_dict("list") == {"size": [0, 1, 2, 3], "probability": mix.size.tolist()}
    for name, table in mix.tables().items():
        lines = len(mix.journal.table.rows) + 8 if name == "journal" else len(table) + 6
        assert len(mix.to_latex(name).splitlines()) == lines
    with pytest.raises(ms.OptionError, match="Did you mean 'coefficients'"):
        mix.export(tmp_path / "b.csv", "coefficient")
    with pytest.raises(ms.OptionError, match=r"\.csv, \.md, \.tex"):
        mix.export(tmp_path / "b.xlsx")


def test_a_result_without_tables_exports_its_numbers():
    spent = ms.degrees_of_freedom("y ~ .", ms.example("cement"), replicates=5)
    assert spent.to_frame()[["method", "df"]].to_numpy().tolist() == [["bic", spent.df]]
