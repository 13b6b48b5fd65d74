"""How the figures of comparisons and requirements are named."""

_SIZES = ("smallest_attack", "average_radius")


def is_share(name: str) -> bool:
    return name not in _SIZES


def labelled_name(name: str) -> str:
    return name.replace("agreement", "accuracy")


def unlabelled_name(name: str) -> str:
    return name.replace("accuracy", "agreement")


def radius_pick(radius: float) -> str:
    return f"{radius:.10g}"
