"""Tables between pandas and SQL, at the driver's speed."""

from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa


def read_frame(connection: sa.Connection, query: sa.Select[Any]) -> pd.DataFrame:
    """Text becomes `str`; numbers become doubles, but for whole numbers that are never missing."""
    result = connection.execute(query)
    rows = result.cursor.fetchall()
    result.close()
    columns = list(query.selected_columns)
    cells = np.array(rows, object).reshape(len(rows), len(columns))
    return pd.DataFrame({c.name: _typed(cells[:, i], c) for i, c in enumerate(columns)}, copy=False)


def _typed(values: Any, column: Any) -> Any:
    if isinstance(column.type, sa.Text):
        return pd.array(values, dtype="str")
    if isinstance(column.type, sa.Boolean):
        return values.astype(bool)
    whole = isinstance(column.type, sa.Integer) and not column.nullable
    return values.astype(np.int64 if whole else np.float64)


def insert_frame(connection: sa.Connection, table: sa.Table, frame: pd.DataFrame) -> None:
    """Insert the columns that the table has. SQLAlchemy's own insert is four times slower."""
    if frame.empty:
        return
    columns = [c for c in table.columns if c.name in frame and frame[c.name].notna().any()]
    quote = connection.dialect.identifier_preparer.quote
    target = f"{table.name} ({', '.join(quote(column.name) for column in columns)})"
    if connection.dialect.name == "sqlite":
        # SQLite stores NaN as NULL, and its driver binds a float much faster than None.
        rows = zip(*(_values(frame[c.name], c, np.nan) for c in columns), strict=True)
        connection.exec_driver_sql(
            f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", list(rows)
        )
        return
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in zip(*(_values(frame[c.name], c, None) for c in columns), strict=True):
            copy.write_row(row)


def _values(cells: pd.Series, column: sa.Column[Any], missing: float | None) -> list[Any]:
    if isinstance(column.type, sa.Double) and missing is not None:
        return list(cells.to_numpy(np.float64).tolist())
    codes, distinct = pd.factorize(cells)
    if isinstance(column.type, sa.Integer):
        distinct = distinct.astype(np.int64)
    return list(np.array([*distinct.tolist(), missing], object)[codes].tolist())
