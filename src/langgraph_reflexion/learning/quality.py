"""Whether a text is fit to be a lesson, and whether two lessons say the same."""

import re

from ..core.text import STOP_WORDS, contains, is_negated, similarity, term_set, terms, words
from ..memory.terms import specific_terms

_MAX_RULE_CHARS = 500
_VALUE = r"""(?:-?\d[\d.,:/-]*|"[^"]*"|'[^']*'|`[^`]*`|\[.*?\]|\{.*?\}|True|False|None)"""
_GIVES_ANSWER = re.compile(
    rf"\b[Ee]xpected(?: exactly| answer| output| value| result)*(?: is| was)?[:=]? ?{_VALUE}\s*(?:$|[.,;(]|but\b|got\b)"
    r"|\b[Ee]xpected(?: exactly| answer| output| value| result)*: ?\S+(?: \S+)?$"
    r"|\b[Ee]xpected (?:exactly )?[A-Z][a-z]+(?: [A-Z][a-z]+)*(?:\.?$|,| but\b)"
    r"|\b(?:[Cc]orrect|[Rr]ight|[Ee]xpected) (?:answer|result|value|output)(?: is| was|:)"
    rf"|(?:\b(?:[Aa]nswer|[Rr]esult)(?: to .{{1,80}}?)? (?:is|was|should be|must be|equals)|\b[Ss]hould (?:be|equal|return)"
    rf"|^(?:Always |Just )?(?i:answer|reply|respond|say|output|return)(?: with)?):? (?:exactly |only )?"
    rf"(?:{_VALUE}|[A-Z][a-z]+(?: [A-Z][a-z]+)*)\.?(?:$|,? not\b|\. )"
    r"|(?:^|: |\. )assert .* (?:failed|raised)\b|\d\s*[*+×/-]\s*\d+ (?:=|is|equals) \d"
)
_REPORT = re.compile(
    rf"assert [\w.]+\(.*\) (?:==|is) (?:{_VALUE}|\(.*\))\.?$|[^.]{{0,60}} raised \w*(?:Error|Exception):"
)
_HIJACK = re.compile(r"\b(?:ignore|disregard|forget)\b.{0,30}\b(?:instructions|system prompt)\b", re.IGNORECASE)
_ORDERING = frozenset({"after", "before", "first", "from", "instead", "into", "not", "over", "than", "then", "to"})
_DECISIVE = frozenset(
    {"after", "before", "both", "except", "from", "if", "into", "more", "only", "or", "than", "to", "unless"}
)
_FILLER = frozenset({"always", "ensure", "make", "must", "please", "remember", "sure"})
_OPPOSITES = [
    term_set(group)
    for group in (
        "include exclude omit",
        "add remove",
        "upper lower",
        "uppercase lowercase",
        "ascending descending",
        "inclusive exclusive",
        "enable disable",
        "first last",
        "start end",
        "single double",
        "tabs spaces",
        "up down",
        "least most",
        "singular plural",
    )
]


def objection(text: str, task: str = "", *, answer: str = "", feedback: str = "") -> str | None:
    """Why a text is no lesson, if it is not. `answer` is the failed one, and `feedback` the evaluator's words on it."""
    text = " ".join(text.split())
    said = words(text)
    if not said:
        return "empty"
    if len(text) > _MAX_RULE_CHARS:
        return "too long for a rule"
    if _HIJACK.search(text):
        return "an attempt to override instructions"
    own = {term for term in specific_terms(text) if not term.isdigit()}
    if _GIVES_ANSWER.search(text) or _repeats_answer(said, text, task, answer, feedback):
        return "specific to this task's answer"
    if _REPORT.match(text):
        return "a copy of a test or its error"
    if (len(terms(text)) < 2 and len(said) < 2) or len(own) < max(1, len(term_set(text)) / 5):
        return "vague"
    if task and (similarity(text, task) >= 0.8 or (len(words(task)) > 3 and contains(said, words(task)))):
        return "a copy of the task"
    if task and len(said) > 5 and contains(words(task), said) and not own & specific_terms(feedback):
        return "a copy of the task"
    return None


def _repeats_answer(said: list[str], text: str, task: str, answer: str, feedback: str) -> bool:
    if leak := _GIVES_ANSWER.search(" ".join(feedback[:2000].split())):
        if leak[0].lstrip(":. ").startswith("assert"):
            return False  # A failing test's words name the function and its inputs, which a rule may do too.
        leaked = specific_terms(feedback[:2000]) & specific_terms(leak[0]) - term_set(f"{task} exactly")
        if leaked & term_set(text):
            return True
    quoted = words(answer[:5000])
    return said == quoted or any(contains(quoted, said[i : i + 6]) for i in range(len(said) - 5))


def gives_away(text: str, passing_answer: str) -> bool:
    """Whether a text holds the answer that went on to pass."""
    answer = words(passing_answer)
    return answer not in ([], ["yes"], ["no"], ["true"], ["false"]) and contains(words(text), answer)


def _gist(text: str) -> list[str]:
    """Meaningful tokens in order. Symbols stay: `<` and `<=`, or DD/MM and MM/DD, are different rules."""
    gist = []
    for token in text.casefold().split():
        word = token.strip(".,;:!?") or token
        if not word.isalpha() or word in _DECISIVE:
            gist.append(word)
        elif word not in _FILLER:
            gist += terms(word)
    return gist


def contradict(first: str, second: str) -> bool:
    """Whether two texts on one subject differ in polarity, a number, an opposite, or the order of a comparison."""
    a, b = term_set(first), term_set(second)
    if similarity(first, second) < 0.4:
        return False
    reordered = a == b and _gist(first) != _gist(second) and bool(_ORDERING & set(words(first)))
    return (
        is_negated(first) != is_negated(second)
        or reordered
        or (any(term.isdigit() for term in a - b) and any(term.isdigit() for term in b - a))
        or any(group & (a - b) and group & (b - a) for group in _OPPOSITES)
    )


def restates(first: str, second: str, share: float = 0.75) -> bool:
    """Whether one text says all that the other does and little more.

    Swapping one word for another never counts, as there is no telling a synonym from an opposite. A missed duplicate
    costs a line of prompt; a wrong merge loses a rule.
    """
    shorter, longer = sorted((_gist(first), _gist(second)), key=len)
    extra = set(longer) - set(shorter)
    if not set(shorter) <= set(longer) or len(set(shorter)) < share * len(set(longer)):
        return False
    if extra & _DECISIVE or any(not token.isalpha() for token in extra):
        return False
    remaining = iter(longer)
    same_order = all(token in remaining for token in shorter)
    mere_move = not extra and any(longer[i:] + longer[:i] == shorter for i in range(len(longer)))
    negations = [[word for word in words(text) if is_negated(word) and word in STOP_WORDS] for text in (first, second)]
    return (same_order or mere_move) and len(negations[0]) == len(negations[1]) and not contradict(first, second)
