"""Models named hf:ORG/NAME. They lie in Hugging Face's own cache, and only `download` uses the network."""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from geoviz.checkpoints import model_folder
from geoviz.checkpoints.contents import MAX_BYTES
from geoviz.checkpoints.model_folder import CONFIG, PROCESSOR_CONFIGS
from geoviz.errors import UserError
from geoviz.steps import Progress, Steps, with_a_bar

PREFIX = "hf:"
_PART = r"\w[\w.-]{0,95}"
_NAME = re.compile(rf"{PREFIX}(?!.*(?:\.\.|--))({_PART}/{_PART})(?:@({_PART}))?", re.ASCII)


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str | None = None

    @classmethod
    def named(cls, name: str) -> Self:
        found = _NAME.fullmatch(name)
        if not found:
            raise UserError(
                f"'{name[:200]}' is no hub model's name. Write hf:ORG/NAME, as in hf:timm/resnet18.a1_in1k."
            )
        return cls(found[1], found[2])

    def folder(self) -> Path | None:
        """None until its config and its weights are on this machine."""
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(self.repository, CONFIG, revision=self.revision)
        with suppress(UserError):
            if isinstance(config, str) and model_folder.saved_model_at(Path(config).parent):
                return Path(config).parent
        return None

    def is_downloaded(self) -> bool:
        """Another program may have fetched the network without its processor."""
        folder = self.folder()
        if folder is None:
            return False
        return any((folder / name).exists() for name in PROCESSOR_CONFIGS) or "architecture" in _json(folder / CONFIG)

    def download(self) -> Steps[None]:
        """Only the configs and one copy of the weights; never the repository's code."""
        from huggingface_hub import model_info

        yield Progress(stage=f"Looking up {self.repository}", fraction=0)
        with self._explaining_errors():
            info = model_info(self.repository, revision=self.revision, files_metadata=True, timeout=30)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
        weights = model_folder.weights_among(sizes)
        small = [name for name in (CONFIG, *PROCESSOR_CONFIGS, weights) if name in sizes and name.endswith(".json")]
        self._check_size(sum(sizes[name] for name in small))
        paths = {name: self._fetch(name, _Counter()) for name in small}
        if not weights or CONFIG not in paths or not model_folder.is_library_config(_json(paths[CONFIG])):
            raise UserError(
                f"{self.repository} has no {CONFIG} of timm or transformers with weights beside it. "
                "Download its checkpoint, and give that file."
            )
        large = model_folder.shards_in(_json(paths[weights])) if model_folder.is_index(weights) else [weights]
        total = sum(sizes.get(name, 0) for name in large)
        self._check_size(total)
        yield from self._fetch_with_progress(large, total)

    def _check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise UserError(
                f"{self.repository} has {size / 2**30:.1f} GB, and the limit is {MAX_BYTES >> 30} GB. "
                "Choose a smaller model."
            )

    def _fetch_with_progress(self, names: list[str], total: int) -> Steps[None]:
        counter = _Counter()
        stage = f"Downloading {self.repository} ({total / 1e6:,.0f} MB)"
        pool = ThreadPoolExecutor(1)
        try:
            for name in names:
                fetching = pool.submit(self._fetch, name, counter)
                while not wait([fetching], timeout=0.2).done:
                    yield Progress(stage=stage, fraction=min(1, counter.received / max(1, total)))
                fetching.result()
        finally:
            counter.stopped.set()
            pool.shutdown(wait=False)
        yield Progress(stage=stage, fraction=1)

    def _fetch(self, name: str, counter: "_Counter") -> Path:
        from huggingface_hub import hf_hub_download

        with self._explaining_errors():
            return Path(hf_hub_download(self.repository, name, revision=self.revision, tqdm_class=counter.bar_class()))

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        from huggingface_hub import errors

        try:
            yield
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            raise UserError(
                f"The hub has no {self.repository} that you may read. Check the name; for a private or gated model, "
                "run `hf auth login` first."
            ) from None
        except Exception as error:  # Its HTTP client, and so the classes of its errors, differ between versions.
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            raise UserError(
                f"{self.repository} could not be downloaded ({cause}). Check the name and the connection, or give a "
                "folder with its files."
            ) from error


class _Counter:
    """Counts the bytes that the hub's client reports, and stops it when asked."""

    def __init__(self) -> None:
        self.received = 0
        self.stopped = threading.Event()

    def bar_class(self) -> Any:
        from tqdm import tqdm

        counter = self

        class Bar(tqdm):
            def __init__(self, initial: int = 0, total: int | None = None, **_: Any) -> None:
                super().__init__(total=total, disable=True)
                counter.received += initial

            def update(self, n: float | None = 1) -> None:
                if counter.stopped.is_set():
                    raise InterruptedError
                counter.received += int(n or 0)

        return Bar


def _json(path: Path) -> dict[str, Any]:
    with model_folder.files_of(path.parent) as files:
        return files.json(path.name)


def name_from(typed: str) -> str:
    """As people copy it: with or without the prefix, or as the address of its page."""
    return PREFIX + typed.strip().removeprefix(PREFIX).removeprefix("https://huggingface.co/").removesuffix(
        "/tree/main"
    )


def is_repository(name: str) -> bool:
    return _NAME.fullmatch(PREFIX + name) is not None


def fetch_model(source: object) -> Steps[None]:
    """Naming a hub model in a command or a call asks for its download. Any other source needs none."""
    if isinstance(source, str) and source.startswith(PREFIX):
        model = HubModel.named(source)
        if not model.is_downloaded():
            yield from model.download()


def fetch_with_a_bar(source: object) -> None:
    with_a_bar(fetch_model(source))
