"""The declaration of an option that applies to some kinds of memory."""

from typing import Any

KINDS = {"table": "tables", "labels": "label sets", "bits": "bit patterns", "vectors": "vectors"}


class Option:
    """An option of ``store``, ``recall`` or ``remove``.

    ``commands`` and ``kinds`` are space-separated names. An option that ``is_fixed`` describes a new memory,
    so ``store --append`` rejects it. ``settings`` go to ``add_argument``; the default is always None.
    """

    def __init__(
        self, flag: str, commands: str, kinds: str, help: str, *, is_fixed: bool = False, **settings: Any
    ) -> None:
        self.flag = flag
        self.name = flag.removeprefix("--").replace("-", "_")
        self.commands = commands.split()
        self.kinds = kinds.split()
        self.is_fixed = is_fixed
        self.settings = {"help": help, "default": None, **settings}
