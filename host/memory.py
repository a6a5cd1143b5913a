"""The base class of the public memories: saving, copying, moving between back ends, and display."""

import io
from abc import ABC, abstractmethod
from html import escape
from typing import Any, ClassVar, TypeVar

from cuemem.storage.container import PathOrFile
from cuemem.storage.reader import Reader, open_reader
from cuemem.storage.writer import Writer, open_writer

Self = TypeVar("Self", bound="Memory")


class Memory(ABC):
    """Base class of the public memories.

    ``pickle``, ``copy.copy`` and ``copy.deepcopy`` go through the saved form, so each gives an independent
    memory.
    """

    kind: ClassVar[str]  # the name under which a file declares this memory

    @abstractmethod
    def summary(self) -> dict[str, str]:
        """Describe the memory: its model, size, load and back end.

        Returns
        -------
        dict of str to str
            What ``cuemem info`` and Jupyter show.
        """

    @abstractmethod
    def dump(self, writer: Writer) -> None:
        """Write the whole state.

        :meta private:
        """

    @classmethod
    @abstractmethod
    def restore(cls: type[Self], reader: Reader, **options: Any) -> Self:
        """Rebuild what ``dump`` wrote. ``options`` are the keywords that the caller of ``load`` set.

        :meta private:
        """

    def save(self, path: PathOrFile) -> None:
        """Save the memory, for ``cuemem.load``.

        Parameters
        ----------
        path : str, path-like or binary file object
            An existing file at a path is replaced atomically. A file object is left open.
        """
        with open_writer(path, self.kind) as writer:
            self.dump(writer)

    def to_backend(self: Self, backend: str, **options: Any) -> Self:
        """Copy the memory to a back end.

        Parameters
        ----------
        backend : str
            Any back end that runs this kind of memory, or ``"auto"``.
        **options
            That back end's keywords, as for ``cuemem.load``.

        Returns
        -------
        Memory
            An independent memory with the same contents. This one is unchanged.
        """
        options = {name: value for name, value in options.items() if value is not None}
        return _deserialize(type(self), self._serialize(), {"backend": backend, **options})

    def _get_backend_keywords(self) -> dict[str, Any]:
        """Return the keywords of ``restore`` with which a copy or an unpickled memory opens."""
        return {"backend": "auto"}

    def _serialize(self) -> bytes:
        self.save(buffer := io.BytesIO())
        return buffer.getvalue()

    def __reduce__(self) -> tuple[Any, ...]:
        return _deserialize, (type(self), self._serialize(), self._get_backend_keywords())

    def __repr__(self) -> str:
        facts = "; ".join(f"{name}: {value}" for name, value in self.summary().items())
        return f"<{type(self).__name__} {facts}>"

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>"
            for name, value in self.summary().items()
        )
        return f"<table><caption>{type(self).__name__}</caption>{rows}</table>"


def _deserialize(memory_class: type[Self], contents: bytes, options: dict[str, Any]) -> Self:
    with open_reader(io.BytesIO(contents)) as reader:
        return memory_class.restore(reader, **options)
