"""Put the hints in the library's messages into the syntax of the command that is running.

A message names an option as ``family='poisson'``, as ``max_terms``, or as one word in a place where plain English
would not have it: "see effort", "force it with keep.", "effort raises it". Each becomes a flag, and advice to use an
option that the command lacks is left out. A row gets its number in the file. Whatever could be the user's own text
stays as it is.
"""

import ast
import contextlib
import dataclasses
import functools
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from modelsel.display.files import resolved
from modelsel.threads import lazy

if TYPE_CHECKING:
    import pandas as pd

Shown = TypeVar("Shown")

_PROSE = ("text", "items", "caption", "methods", "assumptions", "verdict")
_QUOTED = r"""'[^']*'|"[^"]*\""""
_SCALAR = rf"(?:{_QUOTED}|True\b|False\b|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?\b)"
_VALUE = rf"(?:{_SCALAR}|[\[(]{_SCALAR}(?:,\ {_SCALAR})*,?[\])])"
_MENTION = re.compile(
    rf"""
    (?P<group>\[\((?:{_QUOTED})(?:,\ (?:{_QUOTED}))+\)\])
    | (?<=Choose\ from:\ )(?P<choices>.+?)(?=\.(?:\ |$))
    | (?P<python>\bScenario\.grid\b | \bhelp\(\) | \{{'\w+':\ [^}}]*\}})
    | (?<!\w)'(?P<quoted>[a-z]+(?:_[a-z]+)+)'
    | (?<!\w)(?:{_QUOTED}|`[^`]*`)
    | (?<![\w\-./\\\[=])(?P<name>[a-z]+(?:_[a-z]+)*)
      (?: =(?P<value>{_VALUE})(?P<others>(?:(?:,|,?\ or)\ (?:{_QUOTED}))*) | (?![\w\-(\[=/]|\.\w) )
    """,
    re.VERBOSE,
)

# Where a single word is an option, by the text before and after it. Only advice may be left out, and never a cause.
_VERBS = "use|set|try|give|consider|raise|lower"
_ADVICE = [
    (r"\(see ", ""),
    (r"(?:^|[.;] )", r" raises\b"),
    (rf"\b(?:(?i:{_VERBS})|give the|(?:it|terms?) with) ", r"[.,;]| or "),
]
_STATEMENTS = [
    (r"\b[Tt]he option ", ""),
    (r"(?:^|[.:] )", r" (?:must|applies|sets|takes|names|needs|cannot|is|are|differs)\b"),
    (r", but ", r" (?:forces|is \d)"),
    (r" or ", r"\."),
]

# Advice to use an option that the command lacks is first marked by a private-use character, and then cut out.
_FIRST_MARK, _MARK = 0xE000, "[\ue000-\uf8ff]"
_CUTS = [
    rf" \(see {_MARK}\)",
    rf"{_MARK}(?:, which [^,.]*)?(?:,? or |, (?!which|and |so ))(?:(?:{_VERBS}) )?",  # an alternative before others
    rf"(?:,? or (?:(?:{_VERBS}) )?|, ){_MARK}(?=[.,;])",  # or after them
    rf"(?:;|:|, and|, so) [^.,;:]*{_MARK}(?:[^.]|\.\S)*",  # the last clause of a sentence
    rf"(?<=\.) (?:(?!\. ).)*{_MARK}.*?(?:\.(?= )|$)",  # a sentence other than the first
]
_ROW = re.compile(r"\bthe row labelled (\d+)\b")
_NEARBY = 20  # characters
_HEAD = 2**16  # characters of a file, in which to look for its column names or keys


@dataclasses.dataclass(eq=False)
class Hints:
    """The wording of one command line.

    Attributes
    ----------
    words : what the user typed.
    flags : gives a command's flags.
    commands : the names of all the commands.
    tables : those that the command has read.
    """

    words: Sequence[str]
    flags: Callable[[str], Collection[str]]
    commands: Collection[str]
    tables: list["pd.DataFrame"] = dataclasses.field(default_factory=list)

    def reword(self, text: str) -> str:
        """The text with its hints in the command's syntax."""
        if not self.words or self.words[0] not in self.commands or re.search(_MARK, text):
            return text
        text, lacking = _ROW.sub(self._row, text), list[str]()
        reworded = _MENTION.sub(functools.partial(self._mention, lacking), text)
        if not lacking:
            return reworded
        for cut in _CUTS:
            reworded = re.sub(cut, "", reworded)
        return reworded.translate(dict(enumerate(lacking, _FIRST_MARK)))

    def reword_all(self, shown: Shown) -> Shown:
        """A result's blocks, account or pictures, with all their prose reworded. Tables hold no hints."""
        value: Any = shown
        if isinstance(value, str):
            value = self.reword(value)
        elif type(value) in (list, tuple):
            value = type(value)(map(self.reword_all, value))
        elif isinstance(value, dict):
            value = {name: self.reword_all(item) for name, item in value.items()}
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            prose = {name: self.reword_all(getattr(value, name)) for name in _PROSE if hasattr(value, name)}
            value = dataclasses.replace(value, **prose)
        return value

    def reword_notes(self, value: Any) -> Any:
        """A result's `to_dict`, with the notes at every depth reworded."""
        if not isinstance(value, Mapping):
            return value
        return {
            key: list(map(self.reword, item)) if key == "notes" and isinstance(item, list) else self.reword_notes(item)
            for key, item in value.items()
        }

    def _row(self, match: re.Match[str]) -> str:
        """A file's rows are counted from 1. pandas labels them from 0, unless the file has labels of its own."""
        import pandas as pd

        own = (table.index for table in self.tables if not table.index.equals(pd.RangeIndex(len(table))))
        if not self.tables or any(match[1] in labels.astype(str) for labels in own):
            return match[0]
        return f"row {int(match[1]) + 1} of the table"

    def _mention(self, lacking: list[str], match: re.Match[str]) -> str:
        """What takes a match's place. For an option that the command lacks, `lacking` gets it in plain words."""
        if match["choices"]:
            return match[0] if self._is_about_a_file(match.string) else self._choices(match[0])
        name = match["name"] or match["quoted"] or ""
        advice = bool(match["python"] or match["value"] or "_" in name or (name and _stands_in(_ADVICE, match)))
        if not (advice or match["group"] or (name and _stands_in(_STATEMENTS, match))) or self._is_users(match):
            return match[0]
        if match["group"]:
            return shlex.quote(",".join(ast.literal_eval(match[0])[0]))
        flag = _as_flag(name)
        if self._is_about_a_file(match.string) and flag not in (word.partition("=")[0] for word in self.words):
            return match[0]
        if flag in self.flags(self.words[0]):
            return self._with_value(flag, match) if match["value"] else flag
        if match["quoted"] or not advice or _has_number(match):  # penalty=2 is a method's name.
            return match[0]
        if flag[2:] in self.commands:
            return flag[2:]
        if name and not any(flag in self.flags(command) for command in self.commands):
            return match[0]
        lacking.append(match[0].replace("_", " ").replace("=", " "))
        return chr(_FIRST_MARK + len(lacking) - 1)

    def _choices(self, listed: str) -> str:
        """A list of names, as flags if every one is an option of the command and none is the user's."""
        names = listed.split(", ")
        flags = list(map(_as_flag, names))
        if set(flags) <= set(self.flags(self.words[0])) and set(names).isdisjoint(self._users_texts()):
            return ", ".join(flags)
        return listed

    def _with_value(self, flag: str, match: re.Match[str]) -> str:
        value = ast.literal_eval(match["value"])
        if isinstance(value, bool):
            negative = f"--no-{flag[2:]}"
            return flag if value else negative if negative in self.flags(self.words[0]) else f"no {flag}"
        values = value if isinstance(value, list | tuple) else [value]
        others = re.sub(_QUOTED, lambda other: shlex.quote(other[0][1:-1]), match["others"])
        return shlex.join([flag, *map(str, values)]) + others

    def _is_about_a_file(self, message: str) -> bool:
        """A mistake in a study file follows the file's name, and is told in the file's own keys."""
        return any(message.startswith(f"{path}: ") for path in self._typed)

    def _is_users(self, match: re.Match[str]) -> bool:
        """Whether the match lies within a copy of one of the user's texts, or gives a column's number."""
        start, end = match.span("quoted" if match["quoted"] else 0)
        if _has_number(match):
            end = match.end("name")
        found = match.string[start:end]
        return any(found in table.columns for table in self.tables) or any(
            match.string.find(own, max(end - len(own), 0), start + len(own)) >= 0
            for own in self._users_texts()
            if found in own
        )

    @property
    def _typed(self) -> list[str]:
        return [word.partition("=")[2] if word.startswith("--") else word for word in self.words[1:]]

    @lazy
    def _heads(self) -> set[str]:
        return {cell for path in self._typed for cell in _head(path)}

    def _users_texts(self) -> Iterator[str]:
        """What was typed, the heads of the files that it names, and the tables' names and levels."""
        for typed in self._typed:
            yield from (typed, *typed.split(","))
        yield from self._heads
        for table in self.tables:
            yield from map(str, table.columns)
            for _, column in table.select_dtypes(exclude=["number", "bool", "datetime"]).items():
                yield from map(str, column.astype(str).unique())


def _as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _has_number(match: re.Match[str]) -> bool:
    return (match["value"] or "")[-1:].isdigit()


def _stands_in(places: Sequence[tuple[str, str]], match: re.Match[str]) -> bool:
    start, end = match.span()
    before, after = match.string[max(start - _NEARBY, 0) : start], match.string[end : end + _NEARBY]
    return any(re.match(ending, after) and re.search(rf"{opening}\Z", before) for opening, ending in places)


def _head(path: str) -> list[str]:
    """The first cells or keys of a text file, which a message may quote before the file has been read as a table."""
    head = ""
    with contextlib.suppress(OSError, ValueError):
        if resolved(path).is_file():
            with resolved(path).open(encoding="utf-8-sig", errors="replace") as file:
                head = file.read(_HEAD)
    return [] if "\0" in head else [cell.strip() for cell in re.split(r'[,;\t\n|"=]', head)]


current: ContextVar[Hints] = ContextVar("hints")


@contextlib.contextmanager
def in_use(hints: Hints) -> Iterator[None]:
    """Make these the `current` hints."""
    token = current.set(hints)
    try:
        yield
    finally:
        current.reset(token)
