"""Match typed words with titles, in any order and in spite of a slip, and rank the matches."""

import re
import string
from collections.abc import Iterable
from functools import cached_property
from heapq import nsmallest

from rapidfuzz import process
from rapidfuzz.distance import OSA

from runbell.gui.formatting import folded

# What each way of matching a word costs. The cheapest title comes first.
_WHOLE_WORD, _START_OF_WORD, _IN_CONTEXT, _INSIDE_WORD, _SLIP = 0, 1, 3, 4, 6
_WHOLE_TITLE, _NOT_AT_START = -1, 0.5
_EACH_LETTER = 0.001

_SHORTEST_WITH_SLIP = 4
_SHORTEST_ACROSS_WORDS = 5
_MOST_WORDS = 8
_MOST_SPELLINGS = 10
_SEPARATORS = f"{string.punctuation}“”…"


class Index:
    """Each title has a context, such as its menu or its tags, whose words count for less."""

    def __init__(self, titles: Iterable[str], contexts: Iterable[str]) -> None:
        self._titles = _padded(titles)
        self._contexts = _padded(contexts)
        self._starts: dict[int, list[str]] = {}

    def best(self, query: str, most: int) -> list[tuple[float, int]]:
        """The cost and the position of the titles that match every word, cheapest first."""
        words = list(dict.fromkeys(_as_words(query).split()))[:_MOST_WORDS]
        if not words:
            return []
        # Or "stop" would bring up every step.
        costs = self._costs(words, with_slips=False) or self._costs(words, with_slips=True)
        whole, ranked = " ".join(words), []
        for n, cost in costs.items():
            title = self._titles[n].strip()
            place = 0 if title.startswith(words[0]) else _NOT_AT_START
            extra = _WHOLE_TITLE if title == whole else place + len(title) * _EACH_LETTER
            ranked.append((cost + extra, n))
        return nsmallest(most, ranked)

    def _costs(self, words: list[str], *, with_slips: bool) -> dict[int, int]:
        costs = dict.fromkeys(range(len(self._titles)), 0)
        for word in words:
            slip = self._slips_for(word) if with_slips and costs else None
            costs = self._narrow(costs, word, slip)
        return costs

    def _narrow(
        self, costs: dict[int, int], word: str, slip: re.Pattern[str] | None
    ) -> dict[int, int]:
        titles, contexts, kept = self._titles, self._contexts, {}
        whole, start = f" {word} ", f" {word}"
        may_span = len(word) >= _SHORTEST_ACROSS_WORDS
        for n, cost in costs.items():
            title = titles[n]
            if start in title:
                kept[n] = cost + (_WHOLE_WORD if whole in title else _START_OF_WORD)
            elif start in contexts[n]:
                kept[n] = cost + _IN_CONTEXT
            elif word in (title.replace(" ", "") if may_span else title):
                kept[n] = cost + _INSIDE_WORD
            elif slip and slip.search(title):
                kept[n] = cost + _SLIP
        return kept

    def _slips_for(self, word: str) -> re.Pattern[str] | None:
        """The starts of words that are one slip away. Another number is no slip."""
        if len(word) < _SHORTEST_WITH_SLIP or not word.isalpha():
            return None
        starts = self._starts_of_words(len(word)) + self._starts_of_words(len(word) + 1)
        near = process.extract(
            word, starts, scorer=OSA.distance, score_cutoff=1, limit=_MOST_SPELLINGS
        )
        return re.compile("|".join(f" {spelling}" for spelling, *_ in near)) if near else None

    def _starts_of_words(self, length: int) -> list[str]:
        if length not in self._starts:
            self._starts[length] = list(dict.fromkeys(word[:length] for word in self._words))
        return self._starts[length]

    @cached_property
    def _words(self) -> list[str]:
        return list(filter(str.isalpha, dict.fromkeys("".join(self._titles).split())))


def _padded(texts: Iterable[str]) -> list[str]:
    """With a space before and after each word. Folding all at once is several times quicker."""
    lines = [text.replace("\n", " ") for text in texts]
    return _as_words(" " + " \n ".join(lines) + " ").split("\n") if lines else []


def _as_words(text: str) -> str:
    # Unlike `translate`, this stays quick once the text has a letter beyond ASCII.
    for separator in _SEPARATORS:
        text = text.replace(separator, " ")
    return folded(text)
