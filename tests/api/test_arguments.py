import inspect
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import pytest
from msgspec import Meta

import jaxslt
from jaxslt.api.arguments import public

OF_ARRAYS = ("positional_encoding", "weight_kl")  # Parts of a network, which JAX traces.
FUNCTIONS = [name for name in jaxslt.__all__ if name.islower() and name not in OF_ARRAYS]


def test_dir_lists_the_public_names():
    assert dir(jaxslt) == sorted(jaxslt.__all__)
    assert {"Gloss", "Recitation", "info", "inspect", "split"} <= set(dir(jaxslt))
    assert all(getattr(jaxslt, name).__name__ == name for name in dir(jaxslt))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_argument_of_the_wrong_kind_is_named(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = getattr(jaxslt, name)
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind != p.VAR_KEYWORD and p.name != "extensions"]
    valid = {"systems": ["a", "b"], "by": "signer"}
    needed = {p.name: valid.get(p.name, "a") for p in named if p.default is p.empty}
    for parameter in named:
        with pytest.raises(jaxslt.JaxsltError, match=f"^{parameter.name} must be .*, not object"):
            function(**needed | {parameter.name: object()})
    with pytest.raises(jaxslt.JaxsltError, match="missing a required"):
        function()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxslt.score(["a"], ["a"], lowercase="no"), "True or False, not str"),
        (lambda: jaxslt.score(["a"], ["a"], lowercased=True), "unexpected .* It takes"),
        (lambda: jaxslt.score(["a"], ["a"], split="val"), "cannot be 'val'"),
        (lambda: jaxslt.train("demo", "out", train={"id": 1}), "a list or None, not dict"),
        (lambda: jaxslt.train("demo", "out", settings=[400]), "has no value"),
        (lambda: jaxslt.study("small", ""), "out is empty"),
        (lambda: jaxslt.evaluate("m", split="dev", report="r", attention=-1), "cannot be -1"),
        (lambda: jaxslt.weight_kl(None), "dict of parameters"),
    ],
)
def test_wrong_values_are_refused(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(jaxslt.JaxsltError, match=message):
        call()


def test_numpys_values_serve_as_pythons():
    assert jaxslt.score(np.array(["A b"]), ("a c",), lowercase=np.True_).wer == 50


@public
def example(
    items: Sequence[str] = (),
    *,
    count: Annotated[int, Meta(ge=1)] | None = None,
    share: Annotated[float, Meta(gt=0, lt=1, description="Use a share.")] = 0.5,
    rule: Literal["default", "paper"] = "default",
    flag: bool = False,
):
    return items, count, share, rule, flag


def test_arguments_arrive_as_plain_values():
    found = example(
        iter("ab"), count=np.int64(3), share=np.float32(0.25), rule=np.str_("paper"), flag=1
    )
    assert found == (["a", "b"], 3, 0.25, "paper", True)
    assert [type(value) for value in found] == [list, int, float, str, bool]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"count": 0}, "`count=` cannot be 0. Expected int >= 1."),
        ({"count": 1.5}, "count must be a whole number or None, not float."),
        ({"share": float("nan")}, "`share=` cannot be nan. Expected float > 0.0. Use a share."),
        ({"rule": "best"}, "`rule=` cannot be 'best'. Use one of default, paper."),
    ],
)
def test_limits_in_a_signature_are_checked(given, message):
    with pytest.raises(jaxslt.JaxsltError) as error:
        example(**given)
    assert str(error.value) == message


def test_help_shows_types_without_their_limits():
    assert "share: float = 0.5" in str(inspect.signature(example))
