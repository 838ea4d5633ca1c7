"""Read an answer to its end, keep its start as output, and take values from a JSON object."""

import codecs
import json

import httpx
import msgspec

from runbell.model.values import Values, all_left_out
from runbell.runners.capture import Capture
from runbell.runners.http.body import body_of
from runbell.runners.job import Job

_LONGEST_KEPT = 1_000_000
_LONGEST_FOR_VALUES = 16_000_000
_BEFORE_JSON = codecs.BOM_UTF8 + b" \t\r\n"


async def take_answer(response: httpx.Response, job: Job, output: Capture) -> Values | None:
    size, body, gives_values = 0, bytearray(), job.is_followed
    as_text = None
    async for data in body_of(response):
        if output.is_read:
            as_text = as_text or _decoder(response.encoding or "utf-8", data)
            output.check(as_text.decode(data).encode(errors="replace") if as_text else data)
        if size <= _LONGEST_KEPT:
            output.record(data[: _LONGEST_KEPT - size])
            if size + len(data) > _LONGEST_KEPT:
                output.break_off("[Runbell kept only the first 1 MB of the answer]")
        size += len(data)
        if gives_values and size - len(data) <= _LONGEST_FOR_VALUES:
            body += data if body else data.lstrip(_BEFORE_JSON)
            gives_values = not body or body.startswith(b"{")
    if not (gives_values and body):
        return None
    if size > _LONGEST_FOR_VALUES:
        return all_left_out(job.run.received)
    try:
        members = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        return job.giving(((key, _value(raw)) for key, raw in members.items()), output)
    except (ValueError, RecursionError):
        return None


def _decoder(name: str, start: bytes) -> codecs.IncrementalDecoder | None:
    """For the character set that the answer names, if that is one, and is not UTF-8."""
    try:
        b"  ".decode(name, errors="replace")
    except (LookupError, UnicodeError):
        return None
    if codecs.lookup(name).name == "utf-8":
        return None
    if codecs.lookup(name).name == "utf-16":
        # Python's own would raise if the mark of the byte order is missing.
        name = "utf-16-be" if start.startswith(b"\xfe") else "utf-16-le"
    return codecs.getincrementaldecoder(name)(errors="replace")


def _value(raw: msgspec.Raw) -> object:
    """Numbers and nested JSON stay as the server wrote them, so no digit is lost."""
    text = bytes(raw).decode()
    return json.loads(text) if text == "null" or text[0] == '"' else text
