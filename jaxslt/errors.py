"""The error that users are meant to read."""

import contextlib
import re
from collections.abc import Iterable, Iterator


class JaxsltError(Exception):
    """Bad input or a fault that the user can mend. The message names the cause and the remedy.

    A message names an option as Python spells it, such as `max_error=`. The command line prints
    the flag in its place.
    """


class CannotResume(JaxsltError):
    """A run's folder holds a run that began with another config, other data or other extensions."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join the first few names with commas, and say how many more there are."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(messages: Iterable[str], most: int = 3) -> list[str]:
    """Keep a few messages of each kind, and count the rest. Messages of a kind end alike."""
    kinds: dict[str, list[str]] = {}
    for message in messages:
        kinds.setdefault(re.sub(r"\d+", "", message.rpartition(". ")[2])[-20:], []).append(message)
    lines = []
    for each in kinds.values():
        rest = f"... and {len(each) - most:,} more like that, {len(each):,} in all."
        lines += [*each[:most], rest] if len(each) > most + 1 else each
    return lines


def _is_out_of_memory(error: Exception) -> bool:
    """Libraries that map a file, or that allocate outside Python, raise other errors for this."""
    signs = ("cannot allocate memory", "memory allocation failed", "out of memory")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


@contextlib.contextmanager
def reading(what: object, form: str) -> Iterator[None]:
    """Turn whatever a parser raises on damaged bytes into an error that names the file."""
    try:
        yield
    except JaxsltError:
        raise
    except FileNotFoundError as error:
        raise JaxsltError(f"{what} does not exist. Check the path.") from error
    except IsADirectoryError as error:
        raise JaxsltError(f"{what} is a folder, not {form}. Name a file.") from error
    except PermissionError as error:
        raise JaxsltError(f"{what} may not be read. Check its permissions.") from error
    except Exception as error:
        if _is_out_of_memory(error):
            raise JaxsltError(f"{what} is too large for the free memory. Split it.") from error
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise JaxsltError(
            f"{what} is damaged or is not {form} ({cause}). Replace it with a good copy."
        ) from error
