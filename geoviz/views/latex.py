"""Any text as LaTeX in plain ASCII, which pdfLaTeX sets with no package and only its standard fonts."""

import unicodedata
from collections.abc import Iterable

_TEXT = {char: f"\\{char}" for char in "&%#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # After the \\ that ends a row, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    **{"–": "--", "—": "---", "‐": "-", "‑": "-", "‘": "`", "’": "'", "“": "``", "”": "''", "„": ",,", "…": r"\dots{}"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ø": r"\o{}", "Ø": r"\O{}"},
    **{"ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}", "¡": "!`", "¿": "?`"},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
}
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma tau upsilon "
    "varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega epsilon phi"
)
_SYMBOLS = (
    "ell infty pm times div cdot le ge ne approx to leftarrow leftrightarrow uparrow downarrow surd sum partial "
    "nabla in bullet dagger ddagger mathsection mathparagraph mathdollar mathsterling"
)
_MATHS = {
    **dict(zip("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩϵϕ", (f"\\{name}" for name in _GREEK.split()), strict=True)),
    **dict(zip("ℓ∞±×÷·≤≥≠≈→←↔↑↓√∑∂∇∈•†‡§¶$£", (f"\\{name}" for name in _SYMBOLS.split()), strict=True)),
    **{char: f"^{digit}" for digit, char in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{char: f"_{digit}" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{"−": "-", "⁄": "/", "°": r"^\circ", "′": "'"},
}
# By combining character: grave, acute, circumflex, tilde, macron, breve, dot, diaeresis, ring, double acute, caron,
# dot below, cedilla and macron below.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0331",
        "`'^~=u.\"rHvdcb",
        strict=True,
    )
)
_JOINS = {"--", "``", "''", "!`", "?`"}  # TeX would set each of these pairs as one other character.
_LONGEST_LINE = 2000  # TeX reads a line into a buffer of fixed size.


def latex_text(text: str) -> str:
    """A character that those fonts lack is written as its code point, as in <U+732B>."""
    pieces: list[str] = []
    for number, char in enumerate(unicodedata.normalize("NFC", text), start=1):
        piece = _piece(char) or rf"\textless{{}}U+{ord(char):04X}\textgreater{{}}"
        if pieces and pieces[-1][-1] + piece[0] in _JOINS:
            pieces.append("{}")
        pieces.append(piece)
        if number % _LONGEST_LINE == 0:
            pieces.append("%\n{}")
    return "".join(pieces)


def lacking_characters(texts: Iterable[str]) -> list[str]:
    return list(
        dict.fromkeys(char for text in texts for char in unicodedata.normalize("NFC", text) if not _piece(char))
    )


def _piece(char: str) -> str:
    """Empty if there is no way to set it."""
    if char in _TEXT:
        return _TEXT[char]
    if char in _MATHS:
        return f"${_MATHS[char]}$"
    if char.isspace():
        return " "
    if char.isascii():
        return char if char.isprintable() else ""
    base, *marks = list(unicodedata.normalize("NFD", char))
    if len(marks) == 1 and marks[0] in _ACCENTS and base.isascii() and base.isalpha():
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    plainer = unicodedata.normalize("NFKC", char)  # as for ligatures, full-width letters and the micro sign
    parts = [_piece(each) for each in plainer] if plainer != char else [""]
    return "".join(parts) if all(parts) else ""
