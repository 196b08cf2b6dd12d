"""Looks at all the texts of an array at once, which is many times quicker than a pattern for each."""

import pyarrow as pa
import pyarrow.compute as pc


def bytes_of(texts: pa.Array) -> bytes:
    """The texts end to end. It may include what a NULL has replaced."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return b""
    bounds = memoryview(offsets).cast("B")[4 * texts.offset : 4 * (texts.offset + len(texts) + 1)].cast("i")
    return bytes(data[bounds[0] : bounds[-1]])


def made_of(texts: pa.Array, allowed: bytes) -> bool:
    return not bytes_of(texts).translate(None, allowed)


def lengths(texts: pa.Array) -> tuple[int, int]:
    """The least and the greatest, in bytes."""
    found = pc.min_max(pc.binary_length(texts)).as_py()
    return found["min"] or 0, found["max"] or 0
