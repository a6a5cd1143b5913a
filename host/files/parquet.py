"""Reading and writing a table as Parquet."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from cuemem.errors import CapacityError, InputError
from cuemem.extras import require_extra
from cuemem.tables.frames import create_native_frame, read_frame
from cuemem.tables.table import MAX_ROWS, Table

with require_extra("parquet", "Parquet"):
    import pyarrow
    import pyarrow.parquet


def read_parquet(path: Path) -> Table:
    with path.open("rb") as file:
        try:
            source = pyarrow.parquet.ParquetFile(file)
            if source.metadata.num_rows > MAX_ROWS:
                raise CapacityError(f"{path} has more rows than the limit of {MAX_ROWS:,}")
            frame = source.read()
        except (OSError, pyarrow.ArrowException) as error:
            raise InputError(f"{path} is not a Parquet file, or is damaged ({error})") from error
    # pandas saves the row labels of a filtered DataFrame under this name.
    indices = [
        index for index, name in enumerate(frame.column_names) if not name.startswith("__index_level_")
    ]
    return replace(read_frame(frame.select(indices)), source=str(path))


def write_parquet(table: Table, file: BinaryIO) -> None:
    columns = dict(zip(table.names, table.columns, strict=True))
    pyarrow.parquet.write_table(create_native_frame(columns, "pyarrow"), file)
