"""Data, models and registered code as bytes, for a machine that shares no disk with this one."""

import json
import sys
import sysconfig
from dataclasses import dataclass, fields, replace
from types import ModuleType

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor

from geoviz.data.dataset import Dataset, Split
from geoviz.data.image_transform import ImageTransform
from geoviz.library.opening import Subject
from geoviz.models.classifier import Classifier
from geoviz.registry import Registration

Parcel = tuple[str, bytes]  # JSON, and safetensors


@dataclass(frozen=True, eq=False)
class _SentSplit(Split):
    """A folder's fingerprint is that of its files, which stay behind."""

    original: str = ""

    @property
    def fingerprint(self) -> str:
        return self.original

    def to(self, device: torch.device) -> Split:
        return replace(self, stored=self.stored.to(device), labels=self.labels.to(device))


@dataclass(frozen=True, eq=False)
class _SentDataset(Dataset):
    decoded_by: ImageTransform | None = None

    @property
    def transform(self) -> ImageTransform | None:
        return self.decoded_by


def _saved(tensors: dict[str, Tensor]) -> bytes:
    return save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()})


def packed_data(data: Dataset) -> Parcel:
    """Image files go as the pixels that the model is to see."""
    about = {field.name: getattr(data, field.name) for field in fields(Dataset) if field.type is not Split}
    about["decoded_by"] = data.transform and data.transform.model_dump(mode="json")
    tensors: dict[str, Tensor] = {}
    for part in ("test",) if data.undivided else ("train", "test"):
        split = getattr(data, part)
        tensors |= {f"{part}.stored": split.stored_at(slice(None)), f"{part}.labels": split.labels}
        about[part] = {"names": None if split.names is None else split.names.tolist(), "original": split.fingerprint}
    return json.dumps(about), _saved(tensors)


def unpacked_data(parcel: Parcel) -> Dataset:
    about = json.loads(parcel[0])
    tensors = load(parcel[1])

    def split(part: str) -> Split:
        names = about[part]["names"]
        stored, labels = tensors[f"{part}.stored"], tensors[f"{part}.labels"]
        return _SentSplit(stored, labels, None if names is None else np.array(names), about[part]["original"])

    splits = {"test": split("test"), "train": split("train" if "train" in about else "test")}
    transform = about["decoded_by"] and ImageTransform(**about["decoded_by"])
    tuples = {name: tuple(about[name]) for name in ("class_names", "notes")}
    return _SentDataset(**about | splits | tuples | {"decoded_by": transform})


def packed_model(subject: Subject) -> Parcel:
    tensors, header = subject.model.saved()
    return json.dumps({"name": subject.name, "digest": subject.digest, "header": header}), _saved(tensors)


def unpacked_subject(parcel: Parcel, data: Dataset, device: torch.device) -> Subject:
    """`data` was matched to the model before it was sent."""
    about = json.loads(parcel[0])
    model = Classifier.restored(load(parcel[1]), about["header"])
    return Subject(about["name"], about["digest"], model.to(device), data)


def packed_code(registrations: list[Registration]) -> bytes:
    """As Dask sends a script's functions. The user's own modules go along, so no worker needs a copy of them."""
    import cloudpickle

    already = cloudpickle.list_registry_pickle_by_value()
    own = [module for name, module in list(sys.modules.items()) if name not in already and _is_users_own(name, module)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(registrations))
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def install_code(code: bytes) -> None:
    """Only for what a Dask client sent, which may run anything there anyway."""
    import cloudpickle

    for registration in cloudpickle.loads(code):
        registration.install()


def _is_users_own(name: str, module: object) -> bool:
    about = vars(module) if isinstance(module, ModuleType) else {}
    file = about.get("__file__")
    if not isinstance(file, str) or about.get("__name__") != name or name.partition(".")[0] in ("geoviz", "torch"):
        return False
    is_installed = "site-packages" in file or "dist-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return file.endswith(".py") and not is_installed
