"""How a side of a call joins an id: side a is the recording's own id, and side b is that id with `:b` after it.

The rule looks at one trial alone, so lists of one-sided segments, whose side is always a, need nothing.
"""

SECOND = ":b"
SIDES = {"a": 0, "1": 0, "left": 0, "b": 1, "2": 1, "right": 1}
INDEXED = r"^(?:.*/)?([^/]+?)(?:\.sph)?:([abAB])$"  # as NIST's ndx and trn files name a side: folder/segment.sph:B


def with_side(name: str, side: int) -> str:
    """Channels beyond the second, which only a table can name, are numbered from 1."""
    return name if side < 1 else name + SECOND if side == 1 else f"{name}:{side + 1}"
