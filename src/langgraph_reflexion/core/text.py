"""Words, sentences and sizes of text in any script. Search, citations and memory all compare text this way."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise, zip_longest

import Stemmer

from .sentences import sentence_spans

# Scripts whose words are not set apart by spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
# `\w` leaves out the vowel marks of Hebrew, Arabic and the Indic scripts.
_MARKS = "\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(f"[{_UNSPACED}]+|(?:[^\\W_{_UNSPACED}]|[{_MARKS}])+")
_ASCII_WORDS = {code: chr(code) if chr(code).isalnum() else " " for code in range(128)}
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_NAME = re.compile(r"[A-ZÀ-Þ][\w'’&-]*(?:(?: | (?:of|the|de|von|van) |(?<=\b[A-Z])\. )[A-ZÀ-Þ][\w'’&-]*)*")
_NEGATION = re.compile(
    r"\b(?:not?|never|neither|nor|cannot|without|avoid|nicht|nie|keine?|ohne|pas|jamais|sans|nunca|не|без)\b|n['’]t\b|不|ない",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"((?:(?<![A-Za-z0-9)-])-)?\d+(?:[.,]\d+)*)")
_SYMBOL = re.compile(r"([+#%=]+)")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_TOKEN = re.compile(r"[A-Za-z]{1,6}|\S|\n| {2,4}")
_STEMMER = Stemmer.Stemmer("english", 0)

STOP_WORDS = frozenset(
    """a about after all also an and any are as at be been before being both but by can could did do does for from
    had has have he her him his how i if in into is it its me more my no not of on or our s she should so some such t
    than that the their them then there these they this those to was we were what when where which while who whom
    whose why will with would you your 的 了 是 在 和""".split()  # noqa: SIM905
)


def words(text: str) -> list[str]:
    """The words of a text, case-folded, in order."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return text.translate(_ASCII_WORDS).split() if text.isascii() else _WORD.findall(text)  # The same, but faster.


@lru_cache(maxsize=50_000)
def _word_terms(word: str) -> tuple[str, ...]:
    if _IS_UNSPACED.match(word):
        pairs = [word[i : i + 2] for i in range(len(word) - 1)]
        return (*pairs, *(char for char in word if "\u3400" <= char <= "\u9fff" and char not in STOP_WORDS))
    if word in STOP_WORDS:
        return ()
    plain = "".join(char for char in unicodedata.normalize("NFD", word) if not "\u0300" <= char <= "\u036f")
    return (_STEMMER.stemWord(plain[:64]),)


def terms(text: str) -> list[str]:
    """Search terms: stems without accents or stop words, and character pairs where a script has no spaces."""
    return list(chain.from_iterable(map(_word_terms, words(text))))


@lru_cache(maxsize=512)
def term_set(text: str) -> frozenset[str]:
    """The distinct terms of a text. Cached, because each round compares the same few texts again."""
    return frozenset(terms(text))


def contains(whole: list[str], part: list[str]) -> bool:
    """Whether one list of words occurs, unbroken, in another."""
    return bool(part) and f" {' '.join(part)} " in f" {' '.join(whole)} "


def similarity(first: str, second: str) -> float:
    """The share of terms that two texts have in common (Jaccard), from 0 to 1."""
    a, b = term_set(first), term_set(second)
    return len(a & b) / len(a | b) if a or b else float(words(first) == words(second))


def any_term_query(query_terms: list[str]) -> str:
    """An FTS5 query for any of the terms. Each is quoted, so that no text is read as syntax."""
    return " OR ".join(f'"{term}"' for term in dict.fromkeys(query_terms))


def sentences(text: str) -> list[str]:
    """Split at sentence and line ends."""
    return [line[start:end] for line in text.splitlines() for start, end in sentence_spans(line)]


def pieces(text: str, width: int) -> list[str]:
    """Lines, and the sentences or runs of words of a line wider than `width`. Joined, they are the text again."""
    found = []
    for line in text.splitlines(keepends=True):
        spans = sentence_spans(line) if len(line) > width else []
        breaks = [start for start, _ in spans[1:]]
        for start, end in pairwise([0, *breaks, len(line)]):
            found += re.findall(rf"(?s).{{1,{width}}}(?:\s|\Z)|.{{1,{width}}}", line[start:end])
    return found


def names(text: str) -> list[str]:
    """Capitalised phrases. A sentence's first word counts only as part of a longer one, or as an acronym."""
    found = []
    for sentence in sentences(text):
        for match in _NAME.finditer(sentence):
            parts = match[0].split()
            while parts and parts[0].casefold() in STOP_WORDS:
                parts.pop(0)
            if parts and (match.start() or " " in match[0] or not match[0].istitle()):
                found.append(" ".join(parts))
    return list(dict.fromkeys(found))


def exact_words(text: str) -> list[str]:
    """Words to compare exactly: a figure is one, in one spelling, and so is each character of an unspaced script.

    A list item's own number is left out.
    """
    found: list[str] = []
    text = re.sub(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}\b)|(?m:^\d+[.)] (?=\S))", "", text)
    text = re.sub(r"(?<![\w.)\]])(?=\.\d)", "0", re.sub("[\u2212\u2013]", "-", unicodedata.normalize("NFKC", text)))
    parts = _FIGURE.split(text)
    for prose, figure in zip_longest(parts[::2], parts[1::2]):
        for n, piece in enumerate(_SYMBOL.split(prose)):
            said = [piece] if n % 2 else words(piece)
            found += [part for word in said for part in (word if _IS_UNSPACED.match(word) else [word])]
        found += [_plain_figure(figure)] if figure else []
    return found


def _plain_figure(figure: str) -> str:
    """2,662 is 2662, and both 2,40 and 2.4 are 2.4. A version or a date, with its several points, stays as it is."""
    if re.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", figure):
        figure = figure.replace(",", "")
    elif re.fullmatch(r"-?[1-9]\d{0,2}(?:\.\d{3})+(?:\.\d{3}|,\d+)", figure):
        figure = figure.replace(".", "")
    if re.fullmatch(r"-?\d+[.,]\d+", figure):
        return figure.replace(",", ".").rstrip("0").rstrip(".")
    return figure


def numbers(text: str) -> set[str]:
    """The figures in a text."""
    return {word for word in exact_words(text) if word[-1].isdigit()}


def is_negated(text: str) -> bool:
    """Whether a text holds a word of denial, in English or one of a few other languages."""
    return _NEGATION.search(text) is not None


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which databases and UTF-8 files refuse."""
    return text.replace("\x00", "\ufffd") if text.isascii() else _UNSTORABLE.sub("\ufffd", text)


def one_line(text: str) -> str:
    return " ".join(storable(text).split())


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, cut at a space where one is near."""
    if len(text) <= limit:
        return text
    head = text[: max(limit - 1, 0)]
    space = head.rfind(" ", limit * 3 // 4)
    return (head[:space] if space > 0 else head) + "…"


@lru_cache(maxsize=128)
def estimate_tokens(text: str) -> int:
    """A token count that errs high: digits, punctuation and other scripts cost far more than English words."""
    return len(_TOKEN.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 2


def fit(text: str, tokens: int) -> str:
    """The start of a text, within a token budget."""
    text = shorten(text, max(tokens, 0) * 8)
    while len(text) > 1 and (size := estimate_tokens(text)) > tokens:
        text = shorten(text, min(len(text) - 1, len(text) * tokens // size))
    return text if tokens > 1 else ""
