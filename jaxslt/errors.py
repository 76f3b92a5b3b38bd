"""The error that users are meant to read."""

import contextlib
import re
from collections.abc import Iterable, Iterator


class JaxsltError(Exception):
    """Bad input or a fault that the user can mend. The message names the cause and the remedy."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(messages: Iterable[str], most: int = 3) -> list[str]:
    """A few of each kind of message, and a count of the rest. Those of a kind end alike."""
    kinds: dict[str, list[str]] = {}
    for message in messages:
        kinds.setdefault(re.sub(r"\d+", "", message.rpartition(". ")[2])[-20:], []).append(message)
    lines = []
    for each in kinds.values():
        rest = f"... and {len(each) - most:,} more like that, {len(each):,} in all."
        lines += [*each[:most], rest] if len(each) > most + 1 else each
    return lines


@contextlib.contextmanager
def reading(what: object, form: str) -> Iterator[None]:
    """Turns whatever a parser raises on damaged bytes into an error that names the file."""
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
    except MemoryError as error:
        raise JaxsltError(f"{what} needs more memory than is free. Split it.") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise JaxsltError(
            f"{what} is damaged or is not {form} ({cause}). Replace it with a good copy."
        ) from error
