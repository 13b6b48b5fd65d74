"""The data sets that go by a name."""

from dataclasses import dataclass

SAMPLE = "mnist-sample"
COLOUR_SAMPLE = "cifar10-sample"
SAMPLES = {"mnist": SAMPLE, "cifar10": COLOUR_SAMPLE}  # by the set that each is taken from; they ship with geoviz
SOLIDS = "solids"
SPIRALS = "spirals"
DIGITS = tuple("0123456789")


@dataclass(frozen=True)
class NamedSet:
    title: str
    shape: tuple[int, ...]
    train_size: int
    test_size: int
    class_names: tuple[str, ...] = ()  # empty if its files name them
    family: str | None = None
    reader: str = ""  # the module that reads its files; empty for a set that needs none
    source: str = ""  # torchvision's class for it, or the address of an archive
    megabytes: float = 0  # of the download
    folder: str = ""  # of its files, in torchvision's or its archive's layout
    flips: bool = False


_GREY = (1, 28, 28)
_COLOUR = (3, 32, 32)
_CLOTHES = ("T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")
_THINGS = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CATALOG = {
    SAMPLE: NamedSet("MNIST sample", _GREY, train_size=10_000, test_size=2000, class_names=DIGITS, family="mnist"),
    COLOUR_SAMPLE: NamedSet(
        "CIFAR-10 sample", _COLOUR, train_size=2000, test_size=1000, class_names=_THINGS, family="cifar10", flips=True
    ),
    "mnist": NamedSet(
        "MNIST",
        _GREY,
        train_size=60_000,
        test_size=10_000,
        class_names=DIGITS,
        family="mnist",
        reader="idx",
        source="MNIST",
        megabytes=11.6,
        folder="MNIST/raw",
    ),
    "fashion-mnist": NamedSet(
        "Fashion-MNIST",
        _GREY,
        train_size=60_000,
        test_size=10_000,
        class_names=_CLOTHES,
        family="fashion-mnist",
        reader="idx",
        source="FashionMNIST",
        megabytes=30.9,
        folder="FashionMNIST/raw",
    ),
    "cifar10": NamedSet(
        "CIFAR-10",
        _COLOUR,
        train_size=50_000,
        test_size=10_000,
        class_names=_THINGS,
        family="cifar10",
        reader="cifar",
        source="CIFAR10",
        megabytes=170.5,
        folder="cifar-10-batches-py",
        flips=True,
    ),
    "cifar100": NamedSet(
        "CIFAR-100",
        _COLOUR,
        train_size=50_000,
        test_size=10_000,
        family="cifar100",
        reader="cifar100",
        source="CIFAR100",
        megabytes=169,
        folder="cifar-100-python",
        flips=True,
    ),
    "tiny-imagenet": NamedSet(
        "Tiny ImageNet",
        (3, 64, 64),
        train_size=100_000,
        test_size=10_000,
        reader="tiny_imagenet",
        source="https://cs231n.stanford.edu/tiny-imagenet-200.zip",
        megabytes=248,
        folder="tiny-imagenet-200",
        flips=True,
    ),
    "modelnet10": NamedSet(
        "ModelNet10",
        (1024, 3),
        train_size=3991,
        test_size=908,
        reader="modelnet",
        source="https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        megabytes=473,
        folder="ModelNet10",
    ),
    SOLIDS: NamedSet("Generated solids", (256, 3), train_size=1800, test_size=600),
    SPIRALS: NamedSet("Generated spirals", (2,), train_size=360, test_size=1800),
}
IMAGE_SETS = [name for name, entry in CATALOG.items() if len(entry.shape) == 3]
