"""The records of a Parquet file, whose size is measured before any of it is unpacked."""

import io
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import pyarrow as pa
from pyarrow import compute, parquet

from .._util.errors import InputError
from .._util.limits import check_unpacked, most_unpacked


def records(file: io.BufferedReader, name: str) -> Iterator[dict[str, Any]]:
    packed = file.seek(0, io.SEEK_END)
    try:
        for size in _sizes(file, most_unpacked(packed)):
            check_unpacked(size, packed, name)
        for batch in _opened(file).iter_batches(512):
            yield from batch.to_pylist()
    except pa.ArrowException as error:
        raise InputError(f"{name} is a damaged Parquet file: {error}") from error


def _opened(file: io.BufferedReader, **options: Any) -> Any:
    return parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, **options)


def _sizes(file: io.BufferedReader, limit: int) -> Iterator[int]:
    """The unpacked size of what has been measured so far. No step takes much more memory than the limit."""
    size = 0
    about = _opened(file).metadata
    for at in range(about.num_columns):
        column = about.schema.column(at)
        chunks = [about.row_group(group).column(at) for group in range(about.num_row_groups)]
        stored = sum(chunk.total_uncompressed_size for chunk in chunks)
        before = size
        size += max(stored, sum(chunk.num_values for chunk in chunks) * max(4, column.length))
        yield size
        if column.physical_type != "BYTE_ARRAY":
            continue
        # A text that repeats is stored once, so the size shows only in reading.
        if all(chunk.has_dictionary_page for chunk in chunks):
            batches = _opened(file, read_dictionary=[column.path]).iter_batches(columns=[column.path])
        else:
            batches = _opened(file).iter_batches(max(1, min(4096, limit // max(stored, 1))), columns=[column.path])
        for read in accumulate(_bytes(array) for batch in batches for array in batch.columns):
            size = max(size, before + read)
            yield size


def _bytes(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_bytes, array.flatten()))
    if pa.types.is_map(array.type):
        return _bytes(array.values)
    return _bytes(array.flatten()) if pa.types.is_nested(array.type) else array.nbytes
