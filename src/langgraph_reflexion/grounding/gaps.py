"""Whether a revision says that it lacks anything."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.text import term_set, words

# Only for a reply that leaves out `complete`: how models write an empty field, and the words of our own question.
_EMPTY = frozenset(
    words("none nothing null nil nichts keine rien aucun nada niente nulla niets ничего нет 无 没有 なし 없음")
)
_ASKED = term_set("missing information facts details gaps needed identified further else important significant answer")


def lacks_nothing(fields: Mapping[str, Any], missing: str, queries: Sequence[str]) -> bool:
    """The reply's own `complete`. Without it, a critique must say "nothing", and name no fact or ask for no search."""
    if (stated := str(fields.get("complete")).lower()) in {"true", "false"}:
        return stated == "true"
    said = [word for word in words(missing) if len(word) > 1 or not word.isascii()]
    names_a_fact = term_set(" ".join(word for word in said if word not in _EMPTY)) - _ASKED - term_set("complete")
    if _EMPTY.isdisjoint(said):
        return not said or (not {"no", "complete"}.isdisjoint(said) and not names_a_fact)
    return not names_a_fact or (not queries and len(said) <= 3)
