"""Write files so that a failure leaves no half of a new one, and destroys no old one."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from modelsel.errors import OptionError

Destination = str | os.PathLike[str]
Format = TypeVar("Format")


def format_of(path: Destination, formats: Mapping[str, Format]) -> Format:
    """The format that a file's extension names."""
    suffix = _as_path(path).suffix.lower()
    if suffix not in formats:
        raise OptionError(f"The extension of {path} gives its format, and must be one of {', '.join(formats)}.")
    return formats[suffix]


def resolved(path: Destination) -> Path:
    """The one name of the file that a path leads to, through any links."""
    return Path(os.path.realpath(_as_path(path)))


def check_destination(path: Destination) -> Path:
    """The file that a path leads to, if it can be written."""
    with _explaining_failure(path):
        file = _as_path(path) if _is_stream(_as_path(path)) else resolved(path)
        if file.is_dir():
            raise OSError("It is a folder")
        if not file.parent.is_dir():
            raise OSError("Its folder does not exist")
        if _is_database(file):
            raise OSError("It is a database, such as a study's store")
        if not os.access(file if file.exists() else file.parent, os.W_OK):
            raise OSError("Permission denied")
    return file


def write_files(contents: Mapping[Destination, str | bytes | Iterator[str]]) -> None:
    """Write each beside its destination, and move them into place only when all are whole. Text is UTF-8."""
    drafts: dict[Destination, tuple[Path, Path]] = {}
    try:
        for path, content in contents.items():
            file, parts = check_destination(path), [content] if isinstance(content, str | bytes) else content
            data = (part.encode() if isinstance(part, str) else part for part in parts)
            with _explaining_failure(path):
                if _is_stream(file):
                    with file.open("wb") as stream:
                        stream.writelines(data)
                else:
                    drafts[path] = file.with_name(f".modelsel-{secrets.token_hex(8)}.tmp"), file
                    _write_draft(*drafts[path], data)
        for path, (draft, file) in drafts.items():
            with _explaining_failure(path):
                draft.replace(file)
    finally:
        for draft, _ in drafts.values():
            draft.unlink(missing_ok=True)


def _write_draft(draft: Path, file: Path, data: Iterator[bytes]) -> None:
    with draft.open("xb") as stream:
        if file.exists():
            shutil.copymode(file, draft)
        stream.writelines(data)
        stream.flush()
        os.fsync(stream.fileno())


def _is_database(file: Path) -> bool:
    if not (file.is_file() and os.access(file, os.R_OK)):
        return False
    with file.open("rb") as stream:
        return stream.read(16) == b"SQLite format 3\0"


def _is_stream(file: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to and never replaced."""
    return file.is_fifo() or file.is_char_device()


def _as_path(path: Destination) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"The destination must be the path of a file, not {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  (the method of Path raises on a name such as "~a.csv")


@contextmanager
def _explaining_failure(path: Destination) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OptionError(f"Cannot write {path}. {error.strerror or error}.") from error
