"""The secrets that one piece of work has been given, so that they can be kept out of its words."""

import html
import json
import re
import shlex
import threading
from base64 import b64encode, urlsafe_b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from runbell.model.encodings import OLDER_ENCODINGS
from runbell.model.errors import SecretError
from runbell.model.secrets import REFERENCE, passwords_in
from runbell.secrets.vault import Vault

MASK = "***"

_LOGIN = re.compile(r"[\w+]+://[^:/]*:(?P<password>[^/]+)@")
_TOKEN = re.compile(r"(?i)(?:basic|bearer|token|bot) +(?P<token>\S+)")
_WEB_URL = re.compile(r"(?i)https?://[^/?]+(?P<path>/[^?]*|)(?P<query>\?.*|)")
# A shorter piece is more likely a common word, such as "services", than a key.
_SHORTEST_PART = 12
# Enough for a private key. Each line makes all of the output slower to search.
_MOST_LINES = 100
_SHORTEST_IN_BASE64 = 4
_FEWEST_LETTERS_LEFT = 4
# Base64 is cut into lines of 60, 64 or 76 characters, and a secret may lie across the cut.
_WRAPPED_LINE = 60
_WRAP = rb"(?<=[\w+/-]{%d}[\r\n])(?:(?<=\r)\n)?" % _WRAPPED_LINE
# `grep --color` puts these in the middle of a word. The last may have yet to be finished.
_COLOUR = rb"(?<=\x1b)(?:\[[0-9;:]{0,40}(?:[mK]|\Z)|\Z)"
_UNSEEN = re.compile(rb"[\r\n\x1b](?:%b|%b)" % (_WRAP, _COLOUR))
_ESCAPED_BY_PRINTF = re.compile(r"""[ !"$&'()*,;<>?\[\\\]^`{|}]""")
_IN_C = {"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t", "\x1b": r"\E"}


class Masking:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._values: dict[str, str] = {}
        self._forms: set[bytes] = set()
        self._pattern: re.Pattern[bytes] | None = None
        self._held = b""
        self._before_held = b""

    @property
    def revealed(self) -> Mapping[str, str]:
        """The secrets that have been used, by name."""
        return self._values

    def copy(self) -> "Masking":
        """For another piece of work, which hides all that this one does."""
        other = Masking(self._vault)
        if self._pattern:
            other._forms, other._pattern = self._forms.copy(), self._pattern
        return other

    def reveal(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Put each secret, escaped thus, in place of its reference, or raise SecretError."""
        return REFERENCE.sub(lambda found: escape(self._value(found[1])), text)

    def read_ahead(self, names: Sequence[str], cancel: threading.Event) -> bool:
        """Read those that the keyring has, which may wait for the user. False if cancelled."""
        try:
            for name in self._vault.in_keyring(names) if names else ():
                self._value(name, cancel)
        except SecretError:
            if cancel.is_set():
                return False
            raise
        return True

    def hide(self, *texts: str) -> None:
        """Mask these texts, of which one at least is not empty, from now on."""
        self._forms.update(form for text in texts for form in _in_other_encodings(text.strip()))
        self._add(form for text in texts for form in (*_spellings(text), *_in_base64(text)))

    def hide_with_parts(self, *values: str) -> None:
        """Programs and servers repeat only the part that they use, which gives a secret away."""
        values = (*values, *(part for value in values for part in _credentials(value.strip())))
        pieces = [piece for value in values for piece in _long_pieces(value.strip())]
        self._forms.update(form for piece in pieces for form in _in_other_encodings(piece))
        self._add(form for piece in pieces for form in _spellings(piece))
        self.hide(*values)

    def hide_given(self) -> None:
        """Mask the secrets that the program has read for itself, as at the top of a module."""
        if given := self._vault.given:
            self._forms |= _forms_of(frozenset().union(*given.copy().values()))
            self._add(())

    def mask(self, text: str) -> str:
        """Do this before text is shortened or reflowed, which would leave a part of a secret."""
        if self._pattern is None:
            return text
        data = text.encode(errors="backslashreplace")
        return self._masked(data, b"", last=True)[0].decode(errors="replace")

    def mask_stream(self, data: bytes, *, last: bool = False) -> bytes:
        """Mask the next part of a stream. An end that may begin a secret is held back."""
        if self._pattern is None:
            return data
        data = self._held + data
        masked, done = self._masked(data, self._before_held, last=last)
        self._before_held = (self._before_held + data[:done])[-_WRAPPED_LINE - 1 :]
        self._held = data[done:]
        return masked

    def mask_in_place(self, data: bytes) -> bytes:
        """With a star for each byte, so that the rest of stored output stays where it is."""
        masked, joined = bytearray(data), _Unwrapped(data, b"")
        for found in self._pattern.finditer(joined.text) if self._pattern else ():
            start, end = joined.start_of(found.start()), joined.end_of(found.end())
            masked[start:end] = b"*" * (end - start)
        return bytes(masked)

    def _masked(self, data: bytes, before: bytes, *, last: bool) -> tuple[bytes, int]:
        """As much of the data as is settled, and how many of its bytes that stands for."""
        assert self._pattern is not None
        joined = _Unwrapped(data, before)
        text = joined.text
        settled = len(text) if last else min(possible_start(form, text) for form in self._forms)
        pieces, done = [], 0
        for found in self._pattern.finditer(text):
            if found.start() >= settled:
                break
            pieces += [data[done : joined.start_of(found.start())], MASK.encode()]
            done = joined.end_of(found.end())
        end = max(done, joined.start_of(settled))
        return b"".join([*pieces, data[done:end]]), end

    def _add(self, forms: Iterable[str]) -> None:
        self._forms |= {_UNSEEN.sub(b"", form.encode()) for form in forms} - {b""}
        if self._forms:
            longest_first = sorted(self._forms, key=len, reverse=True)
            self._pattern = re.compile(b"|".join(map(re.escape, longest_first)))

    def _value(self, name: str, cancel: threading.Event | None = None) -> str:
        if name not in self._values:
            self._values[name] = self._vault.fetch(name, cancel)
            self.hide_with_parts(self._values[name])
        return self._values[name]


class _Unwrapped:
    """Data without colours or the line breaks of wrapped Base64, and the way back to its places."""

    def __init__(self, data: bytes, before: bytes) -> None:
        whole, done, pieces = before + data, len(before), []
        self._places: list[int] = []
        self._removed = [0]
        # A CRLF may have been split between two parts of the stream.
        for found in _UNSEEN.finditer(whole, max(done - 1, 0)):
            if found.end() > done:
                start = max(found.start(), done)
                pieces.append(whole[done:start])
                self._places.append(start - len(before) - self._removed[-1])
                self._removed.append(self._removed[-1] + found.end() - start)
                done = found.end()
        self.text = b"".join([*pieces, whole[done:]])

    def start_of(self, place: int) -> int:
        return place + self._removed[bisect_right(self._places, place)]

    def end_of(self, place: int) -> int:
        return place + self._removed[bisect_left(self._places, place)]


@lru_cache(maxsize=8)
def _forms_of(values: frozenset[str]) -> frozenset[bytes]:
    (masking := Masking(Vault(None))).hide_with_parts(*values)
    return frozenset(masking._forms)


def _spellings(text: str) -> set[str]:
    """As it is, and as a URL, HTML, JSON, Python, SQL or a shell would have it."""
    in_json = {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    in_json |= {form.replace("/", r"\/") for form in in_json}
    in_url = {quote(text, safe=""), quote(text), quote_plus(text)}
    in_code = {repr(text)[1:-1], repr(text.encode())[2:-1], text.replace("'", "''")}
    return {text, text.strip(), html.escape(text), *in_url, *in_json, *in_code, *_in_shell(text)}


def _in_other_encodings(text: str) -> Iterator[bytes]:
    # With no NUL at its end, a Latin text is found in either order of bytes.
    if wide := text.encode("utf-16-le").rstrip(b"\0"):
        yield wide
    if text.isascii():
        return
    if max(text) > "\xff":
        yield text.encode("utf-16-be")
    # A letter that an encoding lacks becomes "?". A row of those alone gives nothing away.
    is_still_readable = sum(map(str.isascii, text)) >= _FEWEST_LETTERS_LEFT
    for encoding in OLDER_ENCODINGS:
        data = text.encode(encoding, "replace")
        if is_still_readable or data.count(b"?") == text.count("?"):
            yield data
            # As it is in a value, and in a line that a reason quotes.
            yield data.decode(errors="surrogateescape").encode(errors="backslashreplace")
            if is_still_readable:
                yield data.decode(errors="replace").encode()


def _in_shell(text: str) -> Iterator[str]:
    """As shells print it for `set -x`, `set`, `export -p` and `printf %q`."""
    # Shells differ in what they make of an apostrophe at either end.
    inner = text.strip("'") or text
    yield inner.replace("'", r"'\''")
    yield inner.replace("'", """'"'"'""")
    yield re.sub("'+", r"""'"\g<0>"'""", inner)
    yield shlex.join(text.split()).replace("""'"'"'""", r"'\''")
    yield re.sub(r'["$`\\]', r"\\\g<0>", text)
    yield _ESCAPED_BY_PRINTF.sub(r"\\\g<0>", text)
    in_c = text.translate(str.maketrans(_IN_C))
    yield in_c
    yield "".join(chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}" for byte in in_c.encode())


def _in_base64(text: str) -> Iterator[str]:
    """After any number of other bytes, such as those of `user:`, and before any or none."""
    data = text.strip().encode()
    for encode in (b64encode, urlsafe_b64encode):
        # The first characters also stand for bits of those other bytes.
        for others, mixed in ((0, 0), (1, 2), (2, 3)):
            encoded = encode(bytes(others) + data).decode()
            certain = encoded[mixed : (others + len(data)) * 8 // 6]
            if len(certain) >= _SHORTEST_IN_BASE64:
                yield from (certain, encoded[mixed:])


def _credentials(value: str) -> Iterator[str]:
    login = _LOGIN.match(value)
    for password in (*passwords_in(value), *([login["password"]] if login else [])):
        yield from (password, unquote(password).strip("'\"") or password)
    if token := _TOKEN.fullmatch(value):
        yield token["token"]


def _long_pieces(value: str) -> Iterator[str]:
    pieces = value.splitlines()[:_MOST_LINES]
    if hook := _WEB_URL.fullmatch(value):
        pieces = [hook["path"], *re.split(r"[/?&=]", hook["path"] + hook["query"])]
    yield from (piece for piece in map(str.strip, pieces) if len(piece) >= _SHORTEST_PART)


def possible_start(form: bytes, data: bytes) -> int:
    """Where the end of `data` starts to spell `form` without finishing, or else its length."""
    start = data.find(form[:1], max(len(data) - len(form) + 1, 0))
    while start >= 0 and not form.startswith(data[start:]):
        start = data.find(form[:1], start + 1)
    return len(data) if start < 0 else start
