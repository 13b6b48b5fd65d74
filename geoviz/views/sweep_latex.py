"""A sweep's tables as one LaTeX file, which compiles by itself and can also be read into a paper with \\input."""

import itertools

from geoviz.sweeps.running import StoredSweep
from geoviz.sweeps.summary import differences_of, rows_of
from geoviz.views.latex import lacking_characters, latex_text
from geoviz.views.sweep_tables import difference_table, table_caption, wide_table
from geoviz.views.table import Table
from geoviz.wording import as_sentence

_ROWS_ON_A_PAGE = 40
# LaTeX lets \@nodocument be \relax from \begin{document} on, which tells an \input from a run of this file.
_OPENING = r"""% Compile this file with pdflatex, or read it into a paper with \input.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \long\def\geovizTable#1#2{\par\noindent#2\par\medskip}
  \def\geovizEnd{}
\else
  \documentclass{article}
  \long\def\geovizTable#1#2{%
    \setbox0\hbox{#2}%
    \setbox0\vbox{\hsize=\ifdim\wd0>12cm \wd0\else 12cm\fi \raggedright #1\par\medskip\box0}%
    \pdfpagewidth=\dimexpr\wd0+2in\relax
    \pdfpageheight=\dimexpr\ht0+\dp0+2in\relax
    \shipout\box0}
  \def\geovizEnd{\end{document}}
  \begin{document}
\fi
"""


def _captioned_tables(stored: StoredSweep) -> list[tuple[str, Table]]:
    title = as_sentence(stored.sweep.title)
    tables = [(f"{title} {table_caption(stored.sweep)}", wide_table(rows_of(stored)))]
    if differences := differences_of(stored):
        tables.append((f"{title} Paired differences, with 95% intervals.", difference_table(differences)))
    return tables


def sweep_latex(stored: StoredSweep) -> str:
    """Alone, each table has a page of its own size, under its caption. A paper gets the bare tables."""
    parts = [_OPENING]
    for caption, table in _captioned_tables(stored):
        for rows in itertools.batched(table.rows, _ROWS_ON_A_PAGE) if table.rows else [()]:
            tabular = Table(table.columns, list(rows), table.formats).latex()
            parts.append(f"\\geovizTable{{{latex_text(caption)}}}{{%\n{tabular.rstrip()}}}\n")
    return "\n".join([*parts, "\\geovizEnd\n"])


def latex_note(stored: StoredSweep) -> str:
    """A sentence, if some characters can't be shown as they are."""
    tables = _captioned_tables(stored)
    cells = (
        cell for caption, table in tables for row in ([caption], table.columns, *table.text_rows()) for cell in row
    )
    lacking = lacking_characters(cells)
    if not lacking:
        return ""
    shown = " ".join(char if char.isprintable() else f"U+{ord(char):04X}" for char in lacking[:8])
    more = " and more" if len(lacking) > 8 else ""
    return f"pdfLaTeX's standard fonts lack {shown}{more}, so the LaTeX gives their code points instead."
