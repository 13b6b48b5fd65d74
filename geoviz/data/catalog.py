"""The data sets that go by a name."""

from dataclasses import dataclass

SAMPLE, SOLIDS = "mnist-sample", "solids"
DIGITS = tuple("0123456789")


@dataclass(frozen=True)
class NamedSet:
    title: str
    shape: tuple[int, ...]
    train_size: int
    class_names: tuple[str, ...] = ()  # empty if its files name them
    family: str | None = None
    reader: str = ""  # the module that reads its files; empty for a set that needs none
    source: str = ""  # torchvision's class for it, or the address of an archive
    megabytes: float = 0  # of the download
    folder: str = ""  # of its files, in torchvision's or its archive's layout
    flips: bool = False


_GREY, _COLOUR, _CLOUD = (1, 28, 28), (3, 32, 32), (1024, 3)
_CLOTHES = ("T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")
_THINGS = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CATALOG = {
    SAMPLE: NamedSet("MNIST sample", _GREY, 10_000, DIGITS, "mnist"),
    "mnist": NamedSet("MNIST", _GREY, 60_000, DIGITS, "mnist", "idx", "MNIST", 11.6, "MNIST/raw"),
    "fashion-mnist": NamedSet(
        "Fashion-MNIST", _GREY, 60_000, _CLOTHES, "fashion-mnist", "idx", "FashionMNIST", 30.9, "FashionMNIST/raw"
    ),
    "cifar10": NamedSet(
        "CIFAR-10", _COLOUR, 50_000, _THINGS, "cifar10", "cifar", "CIFAR10", 170.5, "cifar-10-batches-py", flips=True
    ),
    "cifar100": NamedSet(
        "CIFAR-100", _COLOUR, 50_000, (), "cifar100", "cifar100", "CIFAR100", 169, "cifar-100-python", flips=True
    ),
    "tiny-imagenet": NamedSet(
        "Tiny ImageNet",
        (3, 64, 64),
        100_000,
        reader="tiny_imagenet",
        source="https://cs231n.stanford.edu/tiny-imagenet-200.zip",
        megabytes=248,
        folder="tiny-imagenet-200",
        flips=True,
    ),
    "modelnet10": NamedSet(
        "ModelNet10",
        _CLOUD,
        3991,
        reader="modelnet",
        source="https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        megabytes=473,
        folder="ModelNet10",
    ),
    SOLIDS: NamedSet("Generated solids", (256, 3), 1800),
}
IMAGE_SETS = [name for name, entry in CATALOG.items() if len(entry.shape) == 3]
