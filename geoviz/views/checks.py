"""A checked requirement as a line of a log."""

from geoviz.reports.gate import Check
from geoviz.views.model_facts import FACT_NAMES


def check_line(check: Check) -> str:
    if check.value is None:
        return f"MISSING  {check.requirement}: these examples give no {check.figure}."
    figure = check.figure
    sign = ""
    if check.baseline is not None:
        figure = f"{figure} for {check.model} less {check.baseline}"
        sign = "+"
    line = f"{'PASS' if check.passed else 'FAIL'}  {check.requirement}: {figure} is {check.value:{sign}.6g}"
    line += f" on {check.examples:,} examples"
    if check.interval:
        line += f" (95% interval {check.interval[0]:{sign}.3g} to {check.interval[1]:{sign}.3g})"
    if check.guessed:
        facts = "; ".join(FACT_NAMES[fact].lower() for fact in check.guessed)
        return f"{line}. It rests on guessed facts ({facts}). A strict run (--strict) refuses those."
    return f"{line}."
