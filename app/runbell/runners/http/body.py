"""Read the body of an answer, and fail if it is not whole.

httpx takes compressed data that stops early for all of it, and unpacks any amount at once.
"""

import zlib
from collections.abc import AsyncIterator, Iterator

import httpx

_PIECE = 1 << 20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_GZIP_MARK = b"\x1f"


async def body_of(response: httpx.Response) -> AsyncIterator[bytes]:
    encoding = response.headers.get("Content-Encoding", "").strip().lower()
    if encoding not in ("gzip", "x-gzip", "deflate"):
        async for data in response.aiter_bytes():
            yield data
        return
    unpacker = _Unpacker()
    try:
        async for data in response.aiter_raw():
            for piece in unpacker.unpack(data):
                yield piece
    except zlib.error:
        problem = "its compressed answer is damaged"
    else:
        if unpacker.is_whole:
            return
        problem = "its compressed answer is not complete"
    raise httpx.DecodingError(problem, request=response.request)


class _Unpacker:
    def __init__(self) -> None:
        self._stream: zlib._Decompress | None = None

    @property
    def is_whole(self) -> bool:
        """An answer to HEAD names an encoding too, and has no body."""
        return self._stream is None or self._stream.eof

    def unpack(self, data: bytes) -> Iterator[bytes]:
        while data:
            # Several gzip streams may follow each other. Anything else after one is padding.
            if self._stream is None or (self._stream.eof and data.startswith(_GZIP_MARK)):
                self._stream = zlib.decompressobj(_format_of(data))
            elif self._stream.eof:
                return
            while piece := self._stream.decompress(data, _PIECE):
                yield piece
                if self._stream.eof:
                    break
                data = self._stream.unconsumed_tail
            data = self._stream.unused_data


def _format_of(start: bytes) -> int:
    """Some servers send "deflate" without the zlib header that it should have."""
    has_header = start.startswith(_GZIP_MARK) or start[0] & 0x0F == zlib.DEFLATED
    return _GZIP_OR_ZLIB if has_header else -zlib.MAX_WBITS
