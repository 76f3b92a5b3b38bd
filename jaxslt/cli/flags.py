"""Rewrites the Python arguments that a message names as the command line's flags.

Code outside `cli/` names an option as a Python caller writes it, between backticks. On the command
line, that becomes:

    `max_error=`                     --max-error
    `tune=True`                      --tune
    `match="order"`, `field=2`       --match order, --field 2
    `columns={"text": "Satz"}`       --column text=Satz
    `settings={"data.train": PATH}`  --set data.train=PATH
"""

import logging
import re

_ARGUMENT = re.compile(r"`([a-z_]+)=([^`]*)`")
_OTHER_NAMES = {"columns": "column", "settings": "set"}


def with_flags(message: str) -> str:
    """Return the message as a user of the command line should read it."""
    return _ARGUMENT.sub(lambda found: _flag(found[1], found[2]), message)


def _flag(name: str, value: str) -> str:
    flag = "--" + _OTHER_NAMES.get(name, name).replace("_", "-")
    if value in ("", "True"):
        return flag
    return flag + " " + value.strip("{}").replace('"', "").replace(": ", "=", 1)


def rewrite_record(record: logging.LogRecord) -> bool:
    """Apply `with_flags` to a message that is being logged. This is a filter for a logger."""
    record.msg = with_flags(str(record.msg))
    return True
