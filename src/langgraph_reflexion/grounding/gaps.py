"""Whether a revision says that it lacks anything."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.text import term_set, words

# Only for a reply that leaves out `complete`. The first are how models write an empty field; the second are the words
# of our own question, which name no fact.
_EMPTY = frozenset(
    words("none nothing null nil nichts rien nada niente nulla niets ничего нет 无 没有 なし 特になし 없음")
)
_ASKED = term_set("missing information facts details gaps needed further else important critical significant answer")


def lacks_nothing(fields: Mapping[str, Any], missing: str, queries: Sequence[str], task: str) -> bool:
    """The reply's own `complete`. Without it, a gap is whatever the critique names and the model would look up."""
    if (stated := str(fields.get("complete")).lower()) in {"true", "false"}:
        return stated == "true"
    said = [word for word in words(missing) if len(word) > 1 or not word.isascii()]
    named = (
        term_set(" ".join(word for word in said if word not in _EMPTY)) - _ASKED - term_set("complete found identified")
    )
    return not named or (not _EMPTY.isdisjoint(said) and not queries and not named & term_set(task))
