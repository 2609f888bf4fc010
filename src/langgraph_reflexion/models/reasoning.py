"""Taking a model's reasoning out of its reply, where the server has left it in."""

import re

# Each open model family's delimiters.
_REASONING = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|think|>", "<|content|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ("Here is my thought process:", "Here is my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
)
_ANSWER = (
    ("<response>", "</response>"),
    ("<answer>", "</answer>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    *(("", end) for end in ("<|return|>", "<|end|>", "[END FINAL RESPONSE]")),
)
# A chat template may open the reasoning itself, so that the reply only closes it.
_ONLY_CLOSED = re.compile(r"\A[^{`]*?(?<![ '\"])</think>(?= *[\n{]|\w)")


def without_thinking(text: str, request: str = "") -> str:
    """Only reasoning that opens the reply counts. A tag that the `request` names is the format that it asks for."""
    start = text.lstrip().removeprefix("<|start|>assistant")
    for opening, closing in _REASONING:
        if start[: len(opening)].lower() == opening.lower() and opening not in request:
            if end := re.search(re.escape(closing), start, re.IGNORECASE):
                return _unwrapped(start[end.end() :], request)
            return text if opening[0].isalpha() else ""
    end = None if "think>" in request else _ONLY_CLOSED.match(text)
    return _unwrapped(text[end.end() :], request) if end else text


def _unwrapped(answer: str, request: str) -> str:
    for opening, closing in _ANSWER:
        if (
            (bare := answer.strip()).startswith(opening)
            and bare.endswith(closing)
            and (opening or closing) not in request
        ):
            return bare[len(opening) : -len(closing)].strip("\n")
    return answer.lstrip("\r\n")
