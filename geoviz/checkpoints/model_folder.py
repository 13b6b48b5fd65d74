"""Finding the config and the weights of a timm or transformers model, in a folder or a zip. Nothing is unpacked."""

import json
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any

from geoviz.errors import UserError
from geoviz.wording import listed

CONFIG = "config.json"
PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")
_INDEX = ".index.json"
STANDARD_WEIGHTS = (
    "model.safetensors",
    f"model.safetensors{_INDEX}",
    "pytorch_model.bin",
    f"pytorch_model.bin{_INDEX}",
)
_WEIGHTS = re.compile(r"(?!training_args|optimizer|scheduler|scaler|rng_state|adapter_)[^/]+\.(safetensors|bin|pth|pt)")
_TRAINER_CHECKPOINT = re.compile(r"checkpoint-(\d{1,18})")
_OF_TRANSFORMERS = {"transformers_version", "architectures", "id2label", "auto_map", "hidden_size", "hidden_sizes"}
_OF_TIMM = {"pretrained_cfg", "model_args", "num_features", "crop_pct", "label_names"}
_LITTER = re.compile(r"(^|/)(\.|__MACOSX/)")
_LARGEST_JSON = 16 * 2**20
_MOST_MEMBERS = 10_000
_MOST_SHARDS = 1000

Opener = Callable[[str], IO[bytes]]


class IncompleteModelError(UserError):
    """More files would make it whole."""


@dataclass(frozen=True)
class Files:
    """Those of a folder or a zip, by their paths within it."""

    sizes: dict[str, int]
    open: Opener

    def json(self, name: str) -> dict[str, Any]:
        try:
            with self.open(name) as file:
                content = file.read(_LARGEST_JSON + 1)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
            raise UserError(f"{name} is damaged or encrypted. Make the zip again, with no password.") from None
        if len(content) > _LARGEST_JSON:
            raise UserError(
                f"{name} is larger than {_LARGEST_JSON >> 20} MB, so it is no config. Save the model again."
            )
        try:
            values = json.loads(content)
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            raise UserError(f"{name} is not valid JSON with named entries. Repair it, or save the model again.")
        return values


@dataclass(frozen=True)
class SavedModel:
    """The names are paths within the folder or zip."""

    config: str
    processor_config: str | None
    index: str | None
    weights: tuple[str, ...]
    note: str = ""  # which was taken, if there were several

    def names(self) -> list[str]:
        return [name for name in (self.config, self.processor_config, self.index, *self.weights) if name]


def is_library_config(config: dict[str, Any]) -> bool:
    """People's own configs use the words model_type and architecture too, so it takes a second sign."""
    if "model_type" in config and config.keys() & _OF_TRANSFORMERS:
        return True
    return "architecture" in config and bool(config.keys() & _OF_TIMM)


def weights_among(names: Collection[str]) -> str | None:
    """The file with the weights or with the index of their shards, as the libraries would choose it."""
    for name in STANDARD_WEIGHTS:
        if name in names:
            return name
    others = sorted(filter(_WEIGHTS.fullmatch, names))
    if len(others) > 1:
        raise UserError(
            f"There are several files of weights ({listed(others, 3)}) and no index of shards. "
            "Keep one, or add model.safetensors.index.json."
        )
    return others[0] if others else None


def is_index(name: str) -> bool:
    return name.endswith(_INDEX)


def shards_in(index: dict[str, Any]) -> list[str]:
    """An index may name only files beside it."""
    by_tensor = index.get("weight_map")
    if not isinstance(by_tensor, dict) or not by_tensor or not all(isinstance(v, str) for v in by_tensor.values()):
        raise UserError("The index of the shards has no weight_map from tensors to files. Save the model again.")
    shards = sorted(set(by_tensor.values()))
    if len(shards) > _MOST_SHARDS:
        raise UserError(f"The index names more than {_MOST_SHARDS:,} shards. Save the model in larger ones.")
    for name in shards:
        if re.search(r"[/\\:\0]|^\.|^$", name):
            raise UserError(f"The index names '{name[:100]}', which is not a file beside it. Save the model again.")
    return shards


@contextmanager
def files_of(path: Path) -> Iterator[Files]:
    """None at all for a file that is not a zip."""
    if path.is_dir():
        # Two levels, for a Trainer's checkpoints. A folder of images is not walked.
        folders = [path, *(config.parent for config in path.glob(f"[!.]*/{CONFIG}"))]
        found = [file for folder in folders for file in folder.glob("[!.]*") if file.is_file()]
        sizes = {file.relative_to(path).as_posix(): file.stat().st_size for file in found}
        yield Files(sizes, lambda name: (path / name).open("rb"))
        return
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        yield Files({}, lambda name: path.open("rb"))  # The reader says what is wrong with it.
        return
    with archive:
        members = _members(archive)
        yield Files({name: each.file_size for name, each in members.items()}, lambda name: archive.open(members[name]))


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    entries = [(entry.filename.replace("\\", "/"), entry) for entry in archive.infolist()]
    if not any(PurePosixPath(name).name == CONFIG for name, _ in entries):
        return {}
    if len(entries) > _MOST_MEMBERS:
        raise UserError(f"The zip holds more than {_MOST_MEMBERS:,} files. Pack only the model's own.")
    members = {}
    for written, entry in entries:
        path = PurePosixPath(written)
        if PureWindowsPath(written).anchor or ".." in path.parts or stat.S_ISLNK(entry.external_attr >> 16):
            raise UserError(f"'{written[:100]}' leads out of the zip. Pack the files themselves, from their folder.")
        if str(path) in members:
            raise UserError(f"The zip holds '{written[:100]}' twice. Pack the model's folder again.")
        if not written.endswith("/") and not _LITTER.search(str(path)):
            members[str(path)] = entry
    return members


def saved_model_at(path: Path) -> SavedModel | None:
    """None if there is no config of timm or transformers."""
    try:
        with files_of(path) as files:
            model = saved_model_in(files)
        if model and model.index and path.is_dir():
            _refuse_links_out(path, model.weights)
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None
    return model


def hub_model_at(folder: Path) -> str | None:
    """The model's name, if this is its folder in the hub's cache."""
    return folder.parents[1].name.rpartition("--")[2] if folder.match("models--*/snapshots/*") else None


def _refuse_links_out(folder: Path, shards: Collection[str]) -> None:
    """The hub's cache keeps a model's files outside its folder, and links to them."""
    folder = folder.resolve()
    allowed = folder.parents[2] if hub_model_at(folder) else folder
    for name in shards:
        if not (folder / name).resolve().is_relative_to(allowed):
            raise UserError(f"The shard {name} is a link out of the folder. Put the file itself there.")


def saved_model_in(files: Files) -> SavedModel | None:
    by_folder: dict[PurePosixPath, list[str]] = {}
    for path in map(PurePosixPath, files.sizes):
        by_folder.setdefault(path.parent, []).append(path.name)
    configured = [folder for folder, names in by_folder.items() if CONFIG in names]
    complete = [folder for folder in configured if weights_among(by_folder[folder])]
    if not complete:
        _explain_missing_weights(files, configured)
        return None
    folder, note = _chosen(files, complete)
    if not is_library_config(files.json(str(folder / CONFIG))):
        return None
    # A Trainer's checkpoint may have the processor's config only in the output folder.
    places = [folder, folder.parent] if _TRAINER_CHECKPOINT.fullmatch(folder.name) else [folder]
    processor_configs = (str(place / name) for place in places for name in PROCESSOR_CONFIGS)
    processor_config = next((name for name in processor_configs if name in files.sizes), None)
    weights = str(folder / str(weights_among(by_folder[folder])))
    if not is_index(weights):
        return SavedModel(str(folder / CONFIG), processor_config, None, (weights,), note)
    shards = tuple(str(folder / name) for name in shards_in(files.json(weights)))
    if missing := [name for name in shards if name not in files.sizes]:
        raise IncompleteModelError(f"The shard {missing[0][:100]} is missing. Give all {len(shards)} of them.")
    return SavedModel(str(folder / CONFIG), processor_config, weights, shards, note)


def _explain_missing_weights(files: Files, configured: list[PurePosixPath]) -> None:
    names = {PurePosixPath(name).name for name in files.sizes}
    if "adapter_config.json" in names:
        raise UserError("It holds a PEFT adapter, not a whole model. Save `model.merge_and_unload()` instead.")
    is_exported = any(name.lower().endswith(".onnx") for name in names)
    if configured and not is_exported and is_library_config(files.json(str(configured[0] / CONFIG))):
        raise IncompleteModelError(f"There is a {CONFIG}, but no weights. Add model.safetensors or pytorch_model.bin.")


def _chosen(files: Files, folders: list[PurePosixPath]) -> tuple[PurePosixPath, str]:
    """The outermost model, or the one of a Trainer's checkpoints that it would load in the end."""
    depth = min(len(folder.parts) for folder in folders)
    outermost = sorted(folder for folder in folders if len(folder.parts) == depth)
    if len(outermost) == 1:
        return outermost[0], ""
    steps = {folder: int(found[1]) for folder in outermost if (found := _TRAINER_CHECKPOINT.fullmatch(folder.name))}
    if len(steps) < len(outermost) or len({folder.parent for folder in outermost}) > 1:
        raise UserError(f"It holds several models ({listed([str(each) for each in outermost], 4)}). Give one of them.")
    latest = max(steps, key=steps.__getitem__)
    state = str(latest / "trainer_state.json")
    named = files.json(state).get("best_model_checkpoint") if state in files.sizes else None
    best = latest.parent / PureWindowsPath(str(named)).name
    chosen, which = (best, "the Trainer's best") if best in steps else (latest, "the latest")
    return chosen, f"Of {len(steps)} checkpoints, this is {chosen.name}, {which}. For another, give its own folder."
