"""The data sets that go by a name."""

from dataclasses import dataclass

SAMPLE = "mnist-sample"
DIGITS = tuple("0123456789")


@dataclass(frozen=True)
class NamedSet:
    title: str
    class_names: tuple[str, ...]
    family: str
    torchvision_class: str | None = None  # None for a set that ships with geoviz
    megabytes: float = 0  # of the download
    train_size: int = 60_000
    folder: str = ""  # of its files, in torchvision's layout
    flips: bool = False


CATALOG = {
    SAMPLE: NamedSet("MNIST sample", DIGITS, "mnist", train_size=10_000),
    "mnist": NamedSet("MNIST", DIGITS, "mnist", "MNIST", 11.6, folder="MNIST/raw"),
    "fashion-mnist": NamedSet(
        "Fashion-MNIST",
        ("T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"),
        "fashion-mnist",
        "FashionMNIST",
        30.9,
        folder="FashionMNIST/raw",
    ),
    "cifar10": NamedSet(
        "CIFAR-10",
        ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        "cifar10",
        "CIFAR10",
        170.5,
        50_000,
        "cifar-10-batches-py",
        flips=True,
    ),
}
