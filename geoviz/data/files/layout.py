"""What a file's folders say: its class, and whether it is for training or testing."""

import re
from collections import defaultdict
from typing import NamedTuple

from geoviz.data.files.listing import File
from geoviz.data.files.parts import ROLES, TRAIN, chosen_parts
from geoviz.errors import UserError
from geoviz.wording import counted, listed

Folders = tuple[str, ...]  # from the outermost to the one that holds a file
_JUST_IMAGES = re.compile(r"images?|imgs?|photo(graph)?s|pictures|pics|unlabell?ed", re.IGNORECASE)


class Example(NamedTuple):
    file: File
    class_name: str


def has_no_classes(files: list[File]) -> bool:
    """Whether they all lie in one folder, whose name is no class's."""
    folders = {file.folders for file in files}
    if len(folders) > 1:
        return False
    (only,) = folders
    # In train/test/, the inner name is a class.
    return not only or bool(_JUST_IMAGES.fullmatch(only[-1])) or (len(only) == 1 and only[0].lower() in ROLES)


def may_lack_classes(files: list[File]) -> bool:
    """Whether their folders are only parts, as in train/ and test_images/, or there is just one."""
    folders = set(_without_wrappers(list({file.folders for file in files})))
    return len(folders) == 1 or all(role_in(name) or _JUST_IMAGES.fullmatch(name) for path in folders for name in path)


def examples_in_parts(files: list[File]) -> tuple[list[list[Example]], list[str]]:
    """The training and the test examples, or all of them as one part; and notes."""
    paths = _without_wrappers([file.folders for file in files])
    depth = _depth_of_parts(set(paths) - {()})
    parts: dict[str, list[Example]] = defaultdict(list)
    part_names: dict[str, str] = {}
    nested: list[File] = []
    for file, folders in zip(files, paths, strict=True):
        role = TRAIN
        if depth is not None:
            role = _role_of(file, folders, depth)
            other = part_names.setdefault(role, folders[depth])
            if other.lower() != folders[depth].lower():
                raise UserError(f"Its folders '{other}' and '{folders[depth]}' mean the same. Keep one, or join them.")
            folders = folders[:depth] + folders[depth + 1 :]
        if not folders:
            raise UserError(f"'{file.name}' is in no class's folder. Move it into one, or remove it.")
        if len(folders) > 1:
            nested.append(file)
        parts[role].append(Example(file, folders[0]))
    names = {role: f"{part_names.get(role, '')}/" for role in parts}
    roles, notes = chosen_parts(names, sizes={role: len(part) for role, part in parts.items()})
    if nested:
        subfolders = sorted({"/".join(file.folders) for file in nested})
        notes.append(
            f"The class of {counted(len(nested), 'file')} in subfolders is the outer folder's: {listed(subfolders)}."
        )
    return [parts[role] for role in roles], notes


def _without_wrappers(paths: list[Folders]) -> list[Folders]:
    """Outer folders that hold every file are ignored, unless the last of them is the only class."""
    while all(len(folders) > 1 for folders in paths) and len({folders[0] for folders in paths}) == 1:
        paths = [folders[1:] for folders in paths]
    return paths


def _depth_of_parts(paths: set[Folders]) -> int | None:
    """0 for train/chair/, 1 for chair/train/, and None if there are only classes, of which one may be "train"."""
    outer = {folders[0] for folders in paths}
    if all(name.lower() in ROLES for name in outer):
        return 0
    has_part_inside = [len(folders) > 1 and folders[1].lower() in ROLES for folders in paths]
    if all(has_part_inside):
        return 1
    holding_only_folders = outer - {folders[0] for folders in paths if len(folders) == 1}
    roles = {role_in(name) for name in holding_only_folders} - {None}
    if len(roles) > 1 or any(name.lower() in ROLES for name in holding_only_folders):
        return 0
    return 1 if any(has_part_inside) else None


def role_in(name: str) -> str | None:
    """The role that a name such as "Train" or "test_set" gives."""
    return next((ROLES[word] for word in re.findall("[a-z]+", name.lower()) if word in ROLES), None)


def _role_of(file: File, folders: Folders, depth: int) -> str:
    if not folders:
        raise UserError(f"'{file.name}' is in no class's folder. Move it into one, or remove it.")
    if len(folders) > depth and (role := role_in(folders[depth])):
        return role
    raise UserError(f"'{file.name}' is outside the train and test folders. Move it into one, or remove it.")
