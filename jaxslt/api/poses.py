"""The `skeleton` function, with its arguments checked as those of every public function are."""

from jaxslt.api.arguments import public
from jaxslt.data.poses import skeleton as skeletons

skeleton = public(skeletons.skeleton)
