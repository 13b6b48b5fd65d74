"""What a timm or transformers config says about its model. Only the capped reader works this out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from geoviz.data.classes import unnamed_output
from geoviz.errors import UserError
from geoviz.models.facts import Fact, Source
from geoviz.models.library_networks import CoreSpec
from geoviz.models.library_preprocessing import Preprocessing, timm_preprocessing
from geoviz.models.safe_config import check_names_nothing
from geoviz.models.timm_networks import check_architecture
from geoviz.models.transformers_networks import classifier_class, image_classifiers, network_arguments
from geoviz.models.transformers_preprocessing import (
    NoSuchTransformError,
    transformers_preprocessing,
    usual_preprocessing,
)
from geoviz.settings import Record

_PLACEHOLDER = re.compile(r"LABEL_\d+")
_MOST_CLASSES = 100_000
# All that is read of timm's pretrained_cfg. The rest says where its weights and its paper are.
_OF_THE_INPUT = ("input_size", "interpolation", "crop_pct", "crop_mode", "mean", "std")
_NO_HEAD = "It has no classification head, so it gives features and not classes. Give a model that was fine-tuned."


class Description(Record):
    core: CoreSpec
    preprocessing: Preprocessing
    class_names: tuple[str, ...] | None
    sources: dict[Fact, Source]
    notes: tuple[str, ...] = ()
    doubts_about_input: tuple[str, ...] = ()  # why the resize or the normalisation is guessed


def describe(config: Mapping[str, Any], processor_config: Mapping[str, Any] | None) -> Description:
    if config.get("quantization_config"):
        raise UserError("Its weights are quantised, which geoviz doesn't read. Save the model with float weights.")
    if config.get("model_type", "timm_wrapper") == "timm_wrapper":
        return _of_timm(config)
    return _of_transformers(config, processor_config)


def _of_timm(config: Mapping[str, Any]) -> Description:
    import timm

    is_flat = "pretrained_cfg" not in config  # as timm wrote it before 0.8
    stated = config if is_flat else config["pretrained_cfg"]
    about_input = {key: stated[key] for key in _OF_THE_INPUT if stated.get(key) is not None}
    check_names_nothing(about_input)
    check_names_nothing({key: value for key, value in config.items() if not _says_where_from(key)})
    tagged_name = str(config.get("architecture"))
    name = tagged_name.partition(".")[0]
    check_architecture(name)
    registered = (timm.get_pretrained_cfg(tagged_name) or timm.models.PretrainedCfg()).to_dict()

    labels = config.get("label_names") or stated.get("label_names") or stated.get("labels") or config.get("id2label")
    classes = config.get("num_classes", stated.get("num_classes", len(labels or ()) or registered["num_classes"]))
    arguments = {"num_classes": classes, **(config.get("model_args") or {})}
    _check_classes(arguments["num_classes"])

    # A config that states its input gets timm's general defaults for the rest, as in timm itself.
    is_stated = "input_size" in about_input
    inputs = about_input if is_stated else registered | about_input
    channels, *size = inputs["input_size"]
    arguments.setdefault("in_chans", channels)
    if stated.get("fixed_input_size", registered["fixed_input_size"]):
        given = arguments.setdefault("img_size", size[0] if size[0] == size[1] else size)
        size = [given, given] if isinstance(given, int) else given
    _check_channels(arguments["in_chans"])
    preprocessing = timm_preprocessing({**inputs, "input_size": (arguments["in_chans"], *size)})

    has_statistics = len(about_input.get("mean", ())) in (1, arguments["in_chans"]) and "std" in about_input
    sources: dict[Fact, Source] = {
        "network": "read",
        "resize": "read" if is_stated else "guessed",
        "normalization": "read" if has_statistics else "guessed",
    }
    doubts: tuple[str, ...] = ()
    if "guessed" in sources.values():
        doubts = ("Its config doesn't say all about its input, so timm's defaults for this network were taken.",)
    names = _in_order(labels, arguments["num_classes"]) if labels else _imagenet_names(arguments["num_classes"])
    core = CoreSpec(library="timm", name=name, options=arguments)
    return _description(config, core, preprocessing, names, sources, doubts)


def _says_where_from(key: str) -> bool:
    """timm's entries for the source of its weights and its paper. They are never read."""
    return key == "pretrained_cfg" or bool(re.fullmatch(r"(origin_)?url|hf_hub(_id)?|license|paper_\w+|notes", key))


def _imagenet_names(classes: int) -> list[str] | None:
    """timm's own rule for a config that names no classes."""
    from timm.data import ImageNetInfo, infer_imagenet_subset

    subset = infer_imagenet_subset({"num_classes": classes})
    if subset is None:
        return None
    info = ImageNetInfo(subset)
    return [info.index_to_description(output) for output in range(classes)]


def _of_transformers(config: Mapping[str, Any], processor_config: Mapping[str, Any] | None) -> Description:
    check_names_nothing(config)
    model_type = str(config["model_type"])
    name = _class_name(model_type, config.get("architectures") or [])
    config_class = classifier_class(name).config_class
    labels = config.get("id2label")
    classes = len(labels) if labels else config.get("num_labels", 2)
    _check_classes(classes)
    arguments = network_arguments(config_class, config) | {"num_labels": classes}
    vision: Any = arguments.get("vision_config") or arguments
    channels = vision.get("num_channels", 3)
    _check_channels(channels)

    sources: dict[Fact, Source] = {"network": "read", "resize": "read", "normalization": "read"}
    doubts: tuple[str, ...] = ()
    if processor_config is None:
        preprocessing = usual_preprocessing(model_type, vision.get("image_size"), channels)
        sources |= {"resize": "guessed", "normalization": "guessed"}
        doubts = ("It has no preprocessor_config.json, so its family's usual preprocessing was taken.",)
    else:
        try:
            preprocessing = transformers_preprocessing(model_type, processor_config, channels)
        except NoSuchTransformError as error:
            preprocessing = error.nearest
            sources["resize"] = "guessed"
            doubts = (f"{error} The nearest of those was taken.",)
    core = CoreSpec(library="transformers", name=name, options=arguments)
    return _description(config, core, preprocessing, _in_order(labels, classes) if labels else None, sources, doubts)


def _class_name(model_type: str, saved_as: Sequence[str]) -> str:
    names = image_classifiers().get(model_type)
    if names is None:
        raise UserError(
            f"Its model_type, '{model_type[:60]}', is not among transformers' image classifiers. "
            "If it is one, upgrade transformers, or export it to ONNX."
        )
    if not saved_as:
        return names[0]
    if saved_as[0] not in names:
        raise UserError(
            f"It was saved as {str(saved_as[0])[:80]}, which is not an image classifier. "
            f"Give a model that was fine-tuned as {names[0]}."
        )
    return saved_as[0]


def _check_classes(count: int) -> None:
    if count == 0:
        raise UserError(_NO_HEAD)
    if not 0 < count <= _MOST_CLASSES:
        raise UserError(f"Its config has {count:,} classes, and geoviz takes 1 to {_MOST_CLASSES:,}. Correct it.")


def _check_channels(count: int) -> None:
    if count not in (1, 3):
        raise UserError(f"It takes images of {count} channels, and a config may have 1 or 3. Export it to ONNX.")


def _in_order(labels: Sequence[Any] | Mapping[str, Any], classes: int) -> list[str]:
    """Either library may keep them by the outputs' numbers, and timm with gaps."""
    if isinstance(labels, Mapping):
        by_output = {int(output): name for output, name in labels.items()}
        fits = all(0 <= output < classes for output in by_output)
    else:
        by_output = dict(enumerate(labels))
        fits = len(labels) == classes
    if not fits:
        raise UserError(f"Its config's class names don't go with its {classes:,} outputs, numbered from 0. Correct it.")
    return [str(by_output.get(output, "")).strip() or unnamed_output(output) for output in range(classes)]


def _description(
    config: Mapping[str, Any],
    core: CoreSpec,
    preprocessing: Preprocessing,
    names: list[str] | None,
    sources: dict[Fact, Source],
    doubts: tuple[str, ...],
) -> Description:
    notes = []
    if config.get("problem_type") in ("multi_label_classification", "regression"):
        notes.append("It was not trained to choose one class. geoviz takes its largest output for its answer.")
    if not names or len(names) == 1 or all(map(_PLACEHOLDER.fullmatch, names)):
        class_names = None
    else:
        # ImageNet itself has two cranes.
        counts = Counter(names)
        class_names = tuple(name if counts[name] == 1 else f"{name} ({output})" for output, name in enumerate(names))
        sources = sources | {"class_names": "read"}
    return Description(
        core=core,
        preprocessing=preprocessing,
        class_names=class_names,
        sources=sources,
        notes=tuple(notes),
        doubts_about_input=doubts,
    )
