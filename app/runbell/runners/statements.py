"""Cut SQL into statements and find its parameters, by token and without rewriting anything else."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from runbell.model.errors import InputError

_PARAMETER = re.compile(r"(?<![:\w]):([^\W\d]\w*)")


@dataclass(frozen=True)
class Statement:
    keyword: str
    """Its first word, in capitals."""
    pieces: list[str]
    """The user's own text, cut at each parameter."""
    parameters: list[str]

    def for_driver(self, paramstyle: str) -> str:
        if paramstyle == "qmark":
            return "?".join(self.pieces)
        return "%s".join(piece.replace("%", "%%") for piece in self.pieces)


def split(text: str, dialect: str) -> list[Statement]:
    try:
        tokens = _tokenizer_class(dialect)(dialect).tokenize(text)
    except TokenError:
        raise InputError("The SQL has a quote or a comment that is never closed.") from None
    return [_statement(text, group) for group in _groups(text, tokens, dialect) if group]


@cache
def _tokenizer_class(dialect: str) -> type[Tokenizer]:
    # By default all that follows a word such as CALL or REPLACE becomes one token.
    usual = Dialect.get_or_raise(dialect).tokenizer_class
    return type("WholeTokenizer", (usual,), {"COMMANDS": set()})


def _groups(text: str, tokens: list[Token], dialect: str) -> Iterator[list[Token]]:
    group: list[Token] = []
    for token in tokens:
        if token.token_type is TokenType.SEMICOLON and _ends_here(text, group, token, dialect):
            yield group
            group = []
        else:
            group.append(token)
    yield group


def _ends_here(text: str, group: list[Token], semicolon: Token, dialect: str) -> bool:
    # The body of a SQLite trigger holds semicolons, and SQLite knows where it ends.
    if dialect != "sqlite" or not group:
        return True
    return sqlite3.complete_statement(text[group[0].start : semicolon.end + 1])


def _statement(text: str, tokens: list[Token]) -> Statement:
    pieces, parameters, start = [], [], tokens[0].start
    for token in tokens:
        if token.token_type is TokenType.COLON and (mark := _PARAMETER.match(text, token.start)):
            pieces.append(text[start : mark.start()])
            parameters.append(mark[1])
            start = mark.end()
    pieces.append(text[start : tokens[-1].end + 1])
    return Statement(tokens[0].text.upper(), pieces, parameters)
