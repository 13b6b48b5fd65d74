"""Which of a file's parts is trained on, and which is the test set."""

from geoviz.wording import counted

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"
ROLES = {
    "train": TRAIN,
    "training": TRAIN,
    "val": VALIDATION,
    "valid": VALIDATION,
    "validation": VALIDATION,
    "test": TEST,
    "testing": TEST,
}


def chosen_parts(names: dict[str, str], sizes: dict[str, int]) -> tuple[list[str], list[str]]:
    """The roles to use, for training and then for testing, and notes. `names` and `sizes` go by role."""
    roles = [role for role in (TRAIN, VALIDATION, TEST) if role in names]
    if len(roles) == 1 or VALIDATION not in roles:
        return roles, []
    validation = f"'{names[VALIDATION]}' ({counted(sizes[VALIDATION], 'example')})"
    if TEST not in roles:
        return roles, [f"There is no test part, so {validation} is the test set."]
    if TRAIN not in roles:
        return roles, [f"There is no training part, so {validation} serves as one. '{names[TEST]}' is the test set."]
    return [TRAIN, TEST], [f"{validation} was left out. '{names[TEST]}' is the test set."]
