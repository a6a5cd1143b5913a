"""The public data files that the experiments read, and where users get them."""

from pathlib import Path

from cuemem.errors import InputError

SOURCES = {
    "yeast.data": "the Yeast data set of the UCI Machine Learning Repository, "
    "https://archive.ics.uci.edu/dataset/110/yeast",
    "cifar-labels.bin": "data/features.bin of https://github.com/Rolandw0w/phd-sdm-cs at commit bf7e79c",
    "cifar10-100.csv": "data/cifar10_test.csv of https://github.com/eth-sri/eran",
    "groceries.csv": "groceries.csv of https://github.com/stedy/Machine-Learning-with-R-datasets",
}


def get_data_path(directory: Path, name: str) -> Path:
    """Return the path of the public file ``name`` in ``directory``."""
    path = directory / name
    if not path.is_file():
        raise InputError(f"{path} is missing. It is {SOURCES[name]}; save it under that name")
    return path
