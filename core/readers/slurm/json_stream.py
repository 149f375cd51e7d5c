"""The jobs of a JSON document one at a time, so that a large one is never held whole."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from ...errors import InputError

MAX_NESTING = 64
MAX_VALUE_CHARS = 64 << 20

_MEANINGFUL = re.compile(r"[^\s,:]")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_NOT_BRACKETS = re.compile(r"[^\[\]{}]+")


class JsonStream:
    """Reads `{"jobs": [...]}`, a bare list of jobs, or several such documents in a row."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self._blocks = iter(blocks)
        self._decoder = json.JSONDecoder(strict=False, parse_float=_number)
        self.has_job_list = False
        self._text, self._at, self._line = "", 0, 1
        self.other_members: dict[str, Any] = {}

    def jobs(self) -> Iterator[tuple[int, Any]]:
        """Each job with the line that it begins on."""
        while opening := self._peek():
            if opening == "[":
                yield from self._list()
            elif opening == "{":
                yield from self._document()
            else:
                raise self._invalid("text follows the document")

    def _document(self) -> Iterator[tuple[int, Any]]:
        line, members = self._line, {}
        self._advance(self._at + 1)
        while self._peek() != "}":
            name = str(self._value())
            if name == "jobs" and self._peek() == "[":
                yield from self._list()
            else:
                members[name] = self.other_members[name] = self._value()
        self._advance(self._at + 1)
        if "job_id" in members:  # one job a line, as from jq -c '.jobs[]'
            self.has_job_list = True
            yield line, members

    def _list(self) -> Iterator[tuple[int, Any]]:
        self.has_job_list = True
        self._advance(self._at + 1)
        while self._peek() != "]":
            yield self._line, self._value()
        self._advance(self._at + 1)

    def _peek(self) -> str:
        """The next character that carries meaning, or nothing at the end."""
        while True:
            found = _MEANINGFUL.search(self._text, self._at)
            self._advance(found.start() if found else len(self._text))
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except RecursionError as error:
                raise self._too_deep() from error
            except ValueError as error:
                if len(self._text) - self._at > MAX_VALUE_CHARS or not self._read_more():
                    raise self._invalid(getattr(error, "msg", str(error)).lower()) from error
                continue
            if end < len(self._text) or not self._read_more():  # a number may go on
                self._check_nesting(self._text[self._at : end])
                self._advance(end)
                return value

    def _check_nesting(self, text: str) -> None:
        # Nesting this deep needs a run of brackets that open; only then is it worth measuring.
        if text.count("[") + text.count("{") > MAX_NESTING:
            brackets = _NOT_BRACKETS.sub("", text).replace("{}", "").replace("[]", "")
            if _depth(brackets) >= MAX_NESTING and _depth(_STRING.sub("", text)) > MAX_NESTING:
                raise self._too_deep()

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        block = next(self._blocks, None)
        if block is not None:
            self._text, self._at = self._text[self._at :] + block, 0
        return block is not None

    def _invalid(self, fault: str) -> InputError:
        return InputError(
            f"The JSON is damaged or cut short in the entry at line {self._line:,} ({fault}). Export it again."
        )

    def _too_deep(self) -> InputError:
        return InputError(
            f"The JSON at line {self._line:,} is nested more than {MAX_NESTING} levels deep, "
            "which Slurm's never is. Export it again with sacct --json."
        )


def _number(text: str) -> float:
    """Some tools write job 17 as 17.0, which would be a step."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _depth(text: str) -> int:
    return max(accumulate((char in "[{") - (char in "]}") for char in text), default=0)
