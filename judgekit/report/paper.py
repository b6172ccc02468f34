"""A table for a paper, in LaTeX with booktabs."""

import re
from collections.abc import Iterable, Sequence

# pdfLaTeX has Greek letters only as mathematics.
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
# Between characters that TeX would join, as it makes a dash of two hyphens.
_LIGATURE = re.compile(r"(?<=([-,'`]))(?=\1)|(?<=[!?])(?=`)")
_APART = "\N{ZERO WIDTH NON-JOINER}"
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "–": "--",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        '"': r"\texttt{\char34}",  # Or it is always a closing quote.
        _APART: "{}",
    }
    | {letter: f"$\\{name}$" for letter, name in zip(_GREEK, _GREEK_NAMES.split(), strict=True)}
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)


def latex_table(headings: Sequence[str], rows: Iterable[Sequence[str]], caption: str) -> str:
    """Every cell and the caption are plain text, and are escaped here."""
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}[t]",
        r"\centering\small",
        rf"\caption{{{_escaped(caption)}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(headings)}}}",
        r"\toprule",
        _row(headings),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return _LIGATURE.sub(_APART, text).translate(_ESCAPES)


def _row(cells: Sequence[str]) -> str:
    line = " & ".join(map(_escaped, cells)).lstrip()
    # The command that ends the row before would take these for its own option.
    guard = "{}" if line.startswith(("[", "*")) else ""
    return rf"{guard}{line} \\"
