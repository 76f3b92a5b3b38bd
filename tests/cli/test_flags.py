import pytest

from jaxslt.cli.flags import with_flags


@pytest.mark.parametrize(
    ("python", "command_line"),
    [
        ("Raise `max_error=`.", "Raise --max-error."),
        ("Add `tune=True`, or `field=2`.", "Add --tune, or --field 2."),
        ('Add `match="order"`.', "Add --match order."),
        ('Add `columns={"text": "Satz"}`.', "Add --column text=Satz."),
        ('Add `settings={"data.train": MANIFEST}`.', "Add --set data.train=MANIFEST."),
        ("Run `jaxslt calibrate`, with a=b.", "Run `jaxslt calibrate`, with a=b."),
    ],
)
def test_arguments_become_flags(python, command_line):
    assert with_flags(python) == command_line
