"""PTX's types and literals, as NumPy holds them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import ml_dtypes
import numpy as np

from kerneldrift.collector.checking.launches import Array, NotRun

# Fills what was never written. Zeros would hide a lost store.
JUNK = 0xCD

_INTEGER = re.compile(r"(-?)(0[xX][\da-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})U?")
_FLOAT_BITS = re.compile(r"0[fF]([\da-fA-F]{8})|0[dD]([\da-fA-F]{16})")
_DECIMAL = re.compile(r"-?(\d+\.\d*([eE][-+]?\d+)?|\d+[eE][-+]?\d+)")


@dataclass(frozen=True, eq=False)
class Type:
    """Arithmetic sees values as `dtype`. Registers and memory hold them as `storage`."""

    name: str
    dtype: np.dtype[Any]
    storage: np.dtype[Any]
    size: int
    junk: Array

    @property
    def bits(self) -> int:
        return 8 * self.size

    @property
    def is_signed(self) -> bool:
        return self.name[0] == "s"

    @property
    def is_float(self) -> bool:
        return self.name.startswith(("f", "bf"))

    @property
    def unsigned(self) -> "Type":
        return TYPES[f"u{self.bits}"]

    @property
    def doubled(self) -> "Type":
        return TYPES[f"{self.name[0]}{2 * self.bits}"]

    @property
    def element(self) -> "Type":
        """Of a packed pair. Any other type is its own element."""
        return TYPES[self.name.removesuffix("x2")]


def _type(name: str, held_as: Any) -> Type:
    dtype = np.dtype(held_as)
    if name == "pred":
        return Type(name, dtype, dtype, 1, np.zeros(1, bool))
    storage = dtype if name == "b128" else np.dtype(f"u{dtype.itemsize}")
    junk = np.frombuffer(bytes([JUNK]) * dtype.itemsize, storage)
    return Type(name, dtype, storage, dtype.itemsize, junk)


_DTYPES = {
    **{f"{kind}{8 * size}": f"u{size}" for kind in "bu" for size in (1, 2, 4, 8)},
    **{f"s{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": f"f{size}" for size in (2, 4, 8)},
    **dict.fromkeys(("f16x2", "bf16x2", "u16x2", "s16x2", "tf32"), "u4"),
    **dict.fromkeys(("e4m3x2", "e5m2x2"), "u2"),
    "f32x2": "u8",
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "b128": "V16",
    "pred": bool,
}
TYPES = {name: _type(name, dtype) for name, dtype in _DTYPES.items()}
PRED, U32, S32, U64, F32, F64 = (TYPES[n] for n in ("pred", "u32", "s32", "u64", "f32", "f64"))


def integer(text: str) -> int | None:
    if not (match := _INTEGER.fullmatch(text)):
        return None
    sign, digits = match.groups()
    is_octal = digits[0] == "0" and digits.isdigit()
    return int(sign + digits, 8 if is_octal else 0)


@lru_cache(maxsize=4096)
def literal(text: str, kind: Type) -> Array:
    """One element, which stands for every thread."""
    number = integer(text)
    if number is not None and kind is PRED:
        return np.array([number != 0])
    if number is not None and not kind.is_float and kind.size <= 8:
        return np.array([number % 2**kind.bits], kind.storage).view(kind.dtype)
    if match := _FLOAT_BITS.fullmatch(text):
        written = F32 if match[1] else F64
        bits = np.array([int(text[2:], 16)], written.storage)
        if kind.size == written.size:
            return bits.view(kind.dtype)
        if kind in (F32, F64):
            return bits.view(written.dtype).astype(kind.dtype)
    if kind in (F32, F64) and _DECIMAL.fullmatch(text):
        return np.array([float(text)]).astype(kind.dtype)
    raise NotRun(f"a literal that is no .{kind.name}")
