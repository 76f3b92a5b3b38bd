"""Another winner rule. The model asks for it again whenever it is loaded.

`jaxslt.Extensions(activation=jax.nn.gelu)` would replace the competition altogether.
"""

import jax
from jax import Array
from train_in_python import SETTINGS, dev, train

import jaxslt


def hard_winners(a: Array, gumbel: Array | None, temperature: float) -> Array:
    """One unit of a block passes, with the gradient of the soft sample. Units are on axis -2."""
    scores = a if gumbel is None else a + gumbel
    soft = jax.nn.softmax(scores / temperature, -2)
    hard = jax.nn.one_hot(scores.argmax(-2), a.shape[-2], axis=-2)
    return hard + soft - jax.lax.stop_gradient(soft)


ours = jaxslt.Extensions(winners=hard_winners)
longer = SETTINGS | {"train.steps": 800}  # Hard winners learn more slowly.
jaxslt.train("small", "runs/winners", train=train, dev=dev, settings=longer, extensions=ours)
print("Word error rate:", jaxslt.evaluate("runs/winners", split="dev", extensions=ours).wer)
