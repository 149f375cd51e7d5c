"""Runs queries in DuckDB."""

from functools import cache
from typing import Any

import duckdb
import pyarrow as pa


@cache
def _engine(threads: int) -> duckdb.DuckDBPyConnection:
    """It fetches no extension, spills no rows to a shared folder, and leaves caching files to the system."""
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    engine = duckdb.connect(config=settings | {"threads": threads})
    engine.execute("SET GLOBAL enable_external_file_cache = false; SET GLOBAL parquet_metadata_cache = true")
    return engine


def run(query: str, threads: int = 1, /, **tables: pa.Table) -> pa.Table:
    """A query's result. It may read the given tables by their names."""
    with _engine(threads).cursor() as cursor:
        for name, table in tables.items():
            cursor.register(name, table)
        return cursor.sql(query).to_arrow_table()
