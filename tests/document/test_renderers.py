"""One description, in each medium."""

import pytest

from judgekit.document.blocks import (
    Bullets,
    Chart,
    ChartRow,
    Document,
    EstimateCell,
    Finding,
    Section,
    Table,
    Verbatim,
    causes,
)
from judgekit.document.formats import latex_text, markdown_text
from judgekit.document.terminal import Printable
from judgekit.document.wording import percent, ranged
from judgekit.report.html import html_text
from judgekit.stats.estimate import Estimate

GAP = Estimate(value=-0.5, low=-1, high=0.25)
FIGURES = Table(
    ("Whole", "Bare", "None", "Count"),
    [
        (
            EstimateCell(GAP, "†"),
            EstimateCell(Estimate(value=2)),
            EstimateCell(Estimate.undefined("why")),
            0,
        )
    ],
)


def in_terminal(*blocks):
    class Described(Printable):
        def describe(self):
            return blocks

    return str(Described())


def on_page(*blocks):
    page = Document(kind="k", title="t", conclusion=Section("c", blocks), sections=[])
    return html_text(page).partition("<main>")[2]


def in_markdown(*blocks):
    return markdown_text(blocks)


def every_block(text):
    table = Table([text], [[text]], caption=text)
    inner = [text, Finding(text, details=[Verbatim(text)]), Bullets([text], text), table]
    return Section(text, inner)


def test_each_medium_writes_a_figure_in_its_own_way():
    assert in_terminal(FIGURES).splitlines()[-1].split() == [
        *("-0.50", "[-1.00,", "0.25]†", "2.00", "[none]", "–", "0")
    ]
    assert r"| −0.50 \[−1.00, 0.25\]† | 2.00 | – | 0 |" in in_markdown(FIGURES)
    assert r"$-$0.50 [$-$1.00, 0.25]$^\dagger$ & 2.00 & -- & 0 \\" in latex_text([FIGURES])
    assert 'title="why"' in on_page(FIGURES)


@pytest.mark.parametrize("render", [in_terminal, in_markdown, on_page])
def test_no_medium_drops_a_text_or_shows_an_empty_block(render):
    assert render(every_block("WORD")).replace('="WORD"', "").count("WORD") == 9
    empty = "", Finding(""), Bullets([], "Notes"), causes("Failed:", {})
    assert render("a", *empty, "b") == render("a", "b")


@pytest.mark.parametrize(
    ("render", "markup"), [(in_terminal, "\x1b[2J"), (in_markdown, "<i>"), (on_page, "<i>")]
)
def test_markup_stays_text_in_every_block(render, markup):
    assert markup not in render(every_block(f"a{markup}b"))


@pytest.mark.parametrize("render", [in_terminal, in_markdown])
def test_a_name_cannot_start_a_line_of_its_own(render):
    name = "bot\nAdmitted: bot"
    lines = render(Section(name, [name, Finding(name), Bullets([name], name)])).splitlines()
    assert not any(line.startswith("Admitted") for line in lines)


def test_only_a_page_draws_a_chart():
    chart = Chart([ChartRow(label="gap", estimate=GAP)])
    assert on_page(chart).count('class="whisker"') == 1
    assert (in_terminal("a", chart), in_markdown("a", chart)) == ("a", "a\n")


def test_a_table_leaves_out_empty_columns_but_not_zeros():
    table = Table.of(
        [0, 1], {"Zero": lambda n: 0, "Empty": lambda n: "", "Some": lambda n: n or ""}
    )
    assert table.columns == {"Zero": [0, 0], "Some": ["–", 1]}


def test_rare_causes_are_counted_together():
    found = causes("Failed:", {"a": 5, "b": 4, "c": 3, "d": 2, "e": 1})
    assert [line.split()[0] for line in found.details] == ["5", "4", "3", "3"]


def latex_table(headings, rows, caption):
    return latex_text([Table(headings, rows, caption=caption)])


def test_latex_keeps_text_as_text():
    table = latex_table(["a_b"], [[r"[x] \input{f} & 5% $^~#" + "\n\n<"], ["−1"]], "50% of {it}")
    assert r"\caption{50\% of \{it\}}" in table
    assert table.split("\\toprule\n")[1].splitlines()[:5] == [
        r"a\_b \\",
        r"\midrule",
        r"{}[x] \textbackslash{}input\{f\} \& 5\% \$\textasciicircum{}\textasciitilde{}\#"
        r"  \textless{} \\",
        r"$-$1 \\",
        r"\bottomrule",
    ]


def test_latex_keeps_characters_apart_and_fits_the_line():
    table = latex_table(['τ--b !`"≥'], [], "")
    assert r"$\tau$-{}-b !{}`\texttt{\char34}$\geq$ \\" in table
    assert r"\resizebox{\ifdim\width>\linewidth" in table
    assert table.count("{") == table.count("}")


def test_wording():
    assert [percent(share) for share in (0, 0.0002, 0.125, 1)] == ["0%", "<0.1%", "12.5%", "100%"]
    assert (ranged([1, 1], "pair"), ranged([9, 2], "trajectory")) == (
        "1 pair",
        "2 to 9 trajectories",
    )
