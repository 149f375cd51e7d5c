"""The jobs of a JSON document one at a time, so that a large one is never held whole."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

import ijson

from ...errors import InputError

MAX_NESTING = 64
MAX_VALUE_CHARS = 64 << 20

_CHARS_A_SLICE = 1 << 20
_NOT_FINITE = re.compile(
    r'":(?<!\\":) ?(?:NaN|-?Infinity)\b'
)  # which Slurm's JSON library writes, though JSON has none
_END_OF_OBJECT, _END_OF_LIST = ("end_map", None), ("end_array", None)


class JsonStream:
    """Reads `{"jobs": [...]}`, a bare list of jobs, one job a line, or several such documents in a row.

    It works on ijson's events, since `ijson.items` gives no line numbers and has no limit on depth or size.
    """

    def __init__(self, blocks: Iterable[str]) -> None:
        self.has_job_list = False
        self.other_members: dict[str, Any] = {}
        self._line, self._entry_chars = 1, 0
        self._events = chain.from_iterable(self._events_by_line(blocks))
        self._next_event = self._events.__next__

    def jobs(self) -> Iterator[tuple[int, Any]]:
        """Yield each job with the line that it begins on."""
        try:
            for event, _ in self._events:
                if event not in {"start_array", "start_map"}:
                    raise self._invalid("text follows the document")
                yield from self._list() if event == "start_array" else self._document()
        except (ijson.JSONError, ValueError, ArithmeticError, SystemError) as error:  # the last for a huge integer
            raise self._invalid(str(error).partition("\n")[0].rstrip(".")) from error

    def _events_by_line(self, blocks: Iterable[str]) -> Iterator[list[tuple[str, Any]]]:
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        for text in (
            block[at : at + _CHARS_A_SLICE] for block in blocks for at in range(0, len(block), _CHARS_A_SLICE)
        ):
            if self._entry_chars > MAX_VALUE_CHARS:
                raise self._invalid(f"it is longer than {MAX_VALUE_CHARS:,} characters")
            self._entry_chars += len(text)
            for line in _NOT_FINITE.sub('":null', text).encode().splitlines(keepends=True):
                parser.send(line)
                yield events
                events.clear()
                if line[-1] == 10:  # a line feed
                    self._line += 1
        parser.close()
        yield events

    def _document(self) -> Iterator[tuple[int, Any]]:
        line, members = self._line, {}
        for _, name in iter(self._next_event, _END_OF_OBJECT):
            event, value = self._next_event()
            if name == "jobs" and event == "start_array":
                yield from self._list()
            else:
                self._entry_chars = 0
                members[name] = self.other_members[name] = self._value(event, value, 1)
        if "job_id" in members:  # one job a line, as from jq -c '.jobs[]'
            self.has_job_list = True
            yield line, members

    def _list(self) -> Iterator[tuple[int, Any]]:
        self.has_job_list = True
        for event, value in iter(self._next_event, _END_OF_LIST):
            self._entry_chars = 0
            yield self._line, self._value(event, value, 1)

    def _value(self, event: str, value: Any, depth: int) -> Any:
        """The whole value that begins with this event."""
        if event != "start_map" and event != "start_array":
            return _number(value) if type(value) is Decimal else value
        if depth > MAX_NESTING:
            raise InputError(
                f"The JSON at line {self._line:,} is nested more than {MAX_NESTING} levels deep, "
                "which Slurm's never is. Export it again with sacct --json."
            )
        if event == "start_array":
            return [self._value(event, value, depth + 1) for event, value in iter(self._next_event, _END_OF_LIST)]
        members = {}
        for event, value in self._events:
            if event == "map_key":
                name = value
            elif event == "end_map":
                break
            elif event == "string" or type(value) is int:  # most values, which a call would slow down
                members[name] = value
            else:
                members[name] = self._value(event, value, depth + 1)
        return members

    def _invalid(self, fault: str) -> InputError:
        return InputError(f"The JSON is damaged or cut short at line {self._line:,} ({fault}). Export it again.")


def _number(written: Decimal) -> float:
    """Some tools write job 17 as 17.0, which would be a step."""
    number = float(written)
    return int(number) if number.is_integer() else number
