"""How a research answer is scored. Both arms are held to the same rules."""

import re
import string
from typing import Any

import sentencex

from langgraph_reflexion.core.prompts import NOT_ANSWERED
from langgraph_reflexion.core.text import contains

Row = dict[str, Any]
_LACKS = re.compile(
    r"\b(sources?|documents?|passages?|texts?|context|information)\b[^.]*\b(not|no|don't|doesn't)\b[^.]*"
    r"\b(answer|contain|provide|mention|specif|include|state|say|detail|discuss|address|offer|list|describe|cover|hold)"
    r"|\bno (\w+ ){0,2}(information|mention)\b|\bnot (\w+ )?(mentioned|specified|stated|provided|available) in\b",
    re.IGNORECASE,
)


def normal(text: str) -> list[str]:
    """HotpotQA's normalisation: lower case, no punctuation, no articles. Citation markers go too."""
    text = re.sub(r"\[\d+\]", " ", text).lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(a|an|the)\b", " ", text).split()


def accepted(question: Row) -> list[list[str]]:
    return [normal(answer) for answer in (question["expected"], *question.get("aliases", []))]


def is_exact(answer: str, question: Row) -> bool:
    return normal(answer) in accepted(question)


def first_sentence(answer: str) -> str:
    return next(iter(sentencex.segment("en", answer.strip())), "")


def declines(answer: str) -> bool:
    """Whether the first sentence says that the sources lack the answer."""
    return _LACKS.search(first_sentence(answer)) is not None


def holds_expected(text: str, question: Row) -> bool:
    return any(contains(normal(text), words) for words in accepted(question))


def of(answer: str, question: Row) -> Row:
    row: Row = {"answer": answer, "declines": declines(answer)}
    if "patterns" in question:
        has_patterns = all(re.search(pattern, answer) for pattern in question["patterns"])
        row["right"] = has_patterns if question["patterns"] else row["declines"]
        return row
    # The facts and titles around a refusal may hold the expected words by chance.
    is_refusal = row["declines"] or NOT_ANSWERED in answer
    row["right"] = not is_refusal and holds_expected(answer, question)
    # A wrong comparison names the right side too, further on.
    row["opens_right"] = row["right"] and holds_expected(first_sentence(answer), question)
    return row
