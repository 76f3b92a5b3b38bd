"""A run that began before a shipped recipe improved goes on with the values that it had.

Before changing a recipe, copy the recipes into the next folder of `configs/earlier`.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from jaxslt.config import loading
from jaxslt.config.loading import read
from jaxslt.config.schema import Config
from jaxslt.progress import say
from jaxslt.storage import runs
from jaxslt.training import setup

T = TypeVar("T")


def as_begun(
    load: Callable[[loading.Reader], T], begun: Callable[[T], Iterable[tuple[Path, Config]]]
) -> T:
    """What `load` gives today, or what it gave when its runs began.

    `begun` lists the run folders of a result, each with its config.
    """
    today = load(read)
    started = [(run / runs.RECORD).exists() for run, _ in begun(today)]
    for folder in sorted(loading.shipped_folder().glob("earlier/*")) if any(started) else ():
        earlier = load(_reader(folder))
        pairs = zip(begun(today), begun(earlier), strict=False)
        if any(_began_with(run, old, new) for (run, new), (_, old) in pairs):
            say("This began before the shipped recipe changed, and keeps its earlier values.")
            return earlier
    return today


def _reader(folder: Path) -> loading.Reader:
    def read_earlier(path: Path) -> loading.Tree:
        is_shipped = path.parent.resolve() == loading.shipped_folder().resolve()
        return read(folder / path.name if is_shipped and (folder / path.name).exists() else path)

    return read_earlier


def _began_with(run: Path, earlier: Config, today: Config) -> bool:
    if earlier == today or not (run / runs.RECORD).exists():
        return False
    used, old, new = map(loading.to_keys, (runs.read_record(run).card.config, earlier, today))
    changed = [key for key in old if old[key] != new[key] and key not in setup.UNUSED]
    return bool(changed) and all(used[key] == old[key] for key in changed)
