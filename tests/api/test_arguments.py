import inspect

import numpy as np
import pytest

import jaxslt

FUNCTIONS = [name for name in jaxslt.__all__ if name.islower() and name != "weight_kl"]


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
    needed = {
        p.name: ["a", "b"] if p.name == "systems" else "a" for p in named if p.default is p.empty
    }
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
        (lambda: jaxslt.score(["a"], ["a"], split="val"), "no split 'val'"),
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
