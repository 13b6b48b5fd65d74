"""Controls that scrub a figure's frames in the browser, with no round trip."""

from geoviz.palette import BLUE, GREY
from geoviz.views.style import Spec, faded


def scrubber(frames: list[Spec], active: int, prefix: str = "t = ") -> Spec:
    """Layout entries for a slider and a play button. A frame's name is its label."""

    def timing(milliseconds: int) -> Spec:
        return {"mode": "immediate", "frame": {"duration": milliseconds, "redraw": True}, "transition": {"duration": 0}}

    steps = [{"label": frame["name"], "method": "animate", "args": [[frame["name"]], timing(0)]} for frame in frames]
    slider = {"active": active, "steps": steps, "x": 0, "len": 1, "y": 0, "pad": {"t": 34, "l": 64}, "ticklen": 0}
    slider |= {"minorticklen": 0, "currentvalue": {"prefix": prefix, "font": {"color": GREY, "size": 15}}}
    slider |= {"font": {"color": GREY}, "bgcolor": GREY, "activebgcolor": BLUE, "borderwidth": 0}
    button = {"label": "Play", "method": "animate", "args": [None, timing(90)]}
    menu = {"type": "buttons", "buttons": [button], "x": 0, "xanchor": "left", "y": 0, "yanchor": "top"}
    menu |= {
        "pad": {"t": 54},
        "showactive": False,
        "font": {"color": "#4AA3DB", "size": 14, "weight": 700},
        "bgcolor": faded(BLUE, 0.14),
        "bordercolor": "#4AA3DB",
    }
    return {"sliders": [slider], "updatemenus": [menu]}
