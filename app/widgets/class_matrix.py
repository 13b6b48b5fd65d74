"""A matrix with a row and a column for each class, whose cells can be clicked."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import streamlit as st

from app.widgets import components


@dataclass(frozen=True)
class MatrixCell:
    row: int
    column: int
    text: str
    shade: float  # the opacity of its colour


def show_class_matrix(
    key: str,
    title: str,
    cells: Sequence[MatrixCell],
    *,
    classes: Sequence[int] | None,
    names: Sequence[str],
    chosen: tuple[int | None, int | None],
    on_click: Callable[[int, int], None],
    width: int = 420,
    result: str = "",
) -> None:
    """Without `classes`, the cells are shown as a list. A click scrolls to the element whose key is `result`."""

    def follow_click() -> None:
        if cell := st.session_state[key]["clicked"]:
            on_click(int(cell["row"]), int(cell["column"]))

    named = {*(classes or ()), *(cell.row for cell in cells), *(cell.column for cell in cells)}
    content = {
        "title": title,
        "classes": classes,
        "names": {number: names[number] for number in named},
        "cells": [asdict(cell) for cell in cells],
        "chosen": chosen,
        "width": width,
        "result": result,
    }
    components.show("class_matrix", key, content, on_clicked_change=follow_click)
