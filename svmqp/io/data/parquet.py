"""Parquet through pyarrow. Only the columns that are used are read, and text stays in its dictionary."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from svmqp.errors import InvalidProblemError
from svmqp.extras import library
from svmqp.io.data.column import GAP, Column, Kind, numbers_column
from svmqp.io.data.dataset import quoted
from svmqp.io.data.header import Header
from svmqp.io.data.table import TypedTable, require_room, require_rows
from svmqp.results.models.categories import number_in

UNNAMED_LEVEL = re.compile(r"__index_level_\d+__")  # of a data frame's index, which only numbers the rows


class ParquetTable(TypedTable):
    """The named levels of a data frame's index come first, as `reset_index` puts them."""

    def __init__(self, content: bytes) -> None:
        self._arrow, parquet = (library(name, "files", "A Parquet file") for name in ("pyarrow", "pyarrow.parquet"))
        with self._reading():
            file = parquet.ParquetFile(self._arrow.BufferReader(content))
            self._schema, self._metadata, self._size = file.schema_arrow, file.metadata, 0.0
            leaves = [file.schema.column(leaf) for leaf in range(len(file.schema))]
            self._leaves = {leaf.path: number for number, leaf in enumerate(leaves)}
            texts = [
                leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and self._has_dictionary(leaf.path)
            ]
            self._file = parquet.ParquetFile(self._arrow.BufferReader(content), read_dictionary=texts)
            self._rows = sum(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
            index = (self._schema.pandas_metadata or {}).get("index_columns", [])
            self._ranges = {str(level["name"]): level for level in index if isinstance(level, dict) and level["name"]}
            fields = [name for name in self._schema.names if not UNNAMED_LEVEL.fullmatch(name)]
            self._names = [*self._ranges, *sorted(fields, key=lambda name: name not in index)]
        require_rows(self._rows * len(self._names))
        super().__init__(Header(tuple(name.strip() for name in self._names), len(self._names)), self._read)

    def _chunks(self, name: str) -> list[Any]:
        groups = range(self._metadata.num_row_groups)
        return [self._metadata.row_group(group).column(self._leaves[name]) for group in groups]

    def _has_dictionary(self, name: str) -> bool:
        """pyarrow cannot read the delta encodings into one."""
        return not any(encoding.startswith("DELTA") for chunk in self._chunks(name) for encoding in chunk.encodings)

    def _read(self, column: int) -> Column:
        name = self._names[column]
        with self._reading():
            if column < len(self._ranges):
                self._take_room(0)
                return Column.of_numbers(
                    self._ranges[name]["start"] + self._ranges[name]["step"] * np.arange(self._rows)
                )
            if name not in self._leaves or self._schema.names.count(name) > 1:
                cause = "holds lists or records" if name not in self._leaves else "has its name twice"
                raise InvalidProblemError(f"column {quoted(name)} {cause}. Leave it out with --drop.")
            width = self._metadata.schema.column(self._leaves[name]).length
            self._take_room(sum(chunk.total_uncompressed_size for chunk in self._chunks(name)) + width * self._rows)
            values = self._file.read([name], use_threads=False).column(name).combine_chunks()
            is_declared = self._arrow.types.is_dictionary(self._schema.field(name).type)
            return self._converted(values, Kind.NOMINAL if is_declared else Kind.TEXT)

    def _take_room(self, stored_bytes: float) -> None:
        self._size += max(self._rows, stored_bytes / 8)
        require_room(self._size)

    def _converted(self, values: Any, text_kind: Kind) -> Column:
        types, kind, missing = self._arrow.types, values.type, _array(values.is_null())
        if types.is_null(kind):
            return Column.of_numbers(np.full(len(values), np.nan))
        if types.is_floating(kind):
            return Column.of_numbers(_array(values))
        if types.is_integer(kind) or types.is_boolean(kind):
            return Column.of_numbers(_array(values.fill_null(self._arrow.scalar(0).cast(kind))), missing)
        values = values if types.is_dictionary(kind) else getattr(values, "storage", values).dictionary_encode()
        codes = _array(values.indices.cast(self._arrow.int64()).fill_null(GAP))
        if types.is_decimal(kind):
            numbers = [None if level is None else number_in(f"{level:f}") for level in values.dictionary.to_pylist()]
            return numbers_column([*numbers, None]).rows(codes)
        return Column.of_levels(codes, values.dictionary.to_pylist(), text_kind)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InvalidProblemError:
            raise
        except (self._arrow.ArrowException, OSError, ValueError, LookupError, TypeError, OverflowError) as error:
            raise InvalidProblemError(f"cannot be read as Parquet: {error}") from None


def _array(values: Any) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)
