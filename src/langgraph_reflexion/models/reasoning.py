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
_ONLY_CLOSED = re.compile(r"\A[^{`]*?</think>(?=\s*(?:\n|\{)|\S)")


def without_thinking(text: str) -> str:
    """Only reasoning that opens the reply counts: an answer may well mention a tag."""
    start = text.lstrip().removeprefix("<|start|>assistant")
    for opening, closing in _REASONING:
        if start[: len(opening)].lower() == opening.lower():
            if end := re.search(re.escape(closing), start, re.IGNORECASE):
                return _unwrapped(start[end.end() :])
            return text if opening[0].isalpha() else ""
    return _unwrapped(text[end.end() :]) if (end := _ONLY_CLOSED.match(text)) else text


def _unwrapped(answer: str) -> str:
    for opening, closing in _ANSWER:
        if (bare := answer.strip()).startswith(opening) and bare.endswith(closing):
            return bare[len(opening) : -len(closing)].strip("\n")
    return answer.lstrip("\r\n")
