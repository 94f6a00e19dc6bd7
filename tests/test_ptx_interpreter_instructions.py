"""Single instructions, against Python's integers and fractions. Values are bit patterns."""

import math
import operator
from fractions import Fraction
from itertools import product
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerneldrift.collector.checking.launches import Buffer, Launch
from kerneldrift.collector.devices.ptx.interpreter import Interpreter

# The bits of the exponent and of the fraction.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
MODES = ("rn", "rz", "rm", "rp")
INTEGERS = ("u16", "s16", "u32", "s32", "u64", "s64")


def computed(code, widths, rows):
    """Runs a row in each thread. `widths` are of the result `d`, and of `a`, `b`, `c`, `e`."""
    names = "dabce"[: len(widths)]
    declared = "".join(f".reg .b{w} {name};" for name, w in zip(names, widths, strict=True))
    loads = "".join(f"ld.b{widths[n]} {names[n]}, [at+{8 * n}];" for n in range(1, len(names)))
    text = f""".address_size 64 .entry k(.param .u64 table) {{
        {declared} .reg .b64 at; .reg .b32 t; .reg .pred p, q;
        ld.param.u64 at, [table]; mov.u32 t, %ctaid.x; mad.wide.u32 at, t, {8 * len(names)}, at;
        {loads} {code}; st.b{widths[0]} [at], d; }}"""
    table = np.array([(0, *(value % 2**64 for value in row)) for row in rows], np.uint64)
    outputs = Interpreter(text).run(Launch("k", (len(rows),), (1,), [Buffer(table.ravel())]))
    return outputs[0][:: len(names)].tolist()


def check(opcode, widths, rows, reference):
    rows = list(rows)
    code = opcode if " " in opcode else f"{opcode} {', '.join('dabce'[: len(widths)])}"
    for row, found in zip(rows, computed(code, widths, rows), strict=True):
        assert found == reference(*row) % 2 ** widths[0], (opcode, row)


def width(kind):
    return int(kind.lstrip("bfsu"))


def integers(kind):
    bits, random = width(kind), Random(kind)
    edges = [0, 1, 2, 7, -1, -2, 2 ** (bits - 1), 2 ** (bits - 1) - 1, 2 ** (bits // 2)]
    return [wrapped(x, kind) for x in edges + [random.getrandbits(bits) for _ in range(5)]]


def wrapped(value, kind):
    half = 2 ** (width(kind) - 1)
    return (value + half) % (2 * half) - half if kind[0] == "s" else value % (2 * half)


def limited(value, kind):
    low = -(2 ** (width(kind) - 1)) if kind[0] == "s" else 0
    return min(max(value, low), low + 2 ** width(kind) - 1)


@pytest.mark.parametrize("kind", INTEGERS)
def test_integer_arithmetic(kind):
    n, pairs = width(kind), list(product(integers(kind), repeat=2))
    references = {"add": operator.add, "sub": operator.sub, "mul.lo": operator.mul}
    references |= {"min": min, "max": max, "mul.hi": lambda a, b: a * b >> n}
    for name, reference in references.items():
        check(f"{name}.{kind}", [n] * 3, pairs, reference)
    divisible = [(a, b) for a, b in pairs if b]
    check(f"div.{kind}", [n] * 3, divisible, lambda a, b: int(Fraction(a, b)))
    check(f"rem.{kind}", [n] * 3, divisible, lambda a, b: a - b * int(Fraction(a, b)))
    triples = [(a, b, a ^ b) for a, b in pairs]
    check(f"mad.hi.{kind}", [n] * 4, triples, lambda a, b, c: (a * b >> n) + c)
    check(f"sad.{kind}", [n] * 4, triples, lambda a, b, c: abs(a - b) + c)
    if n < 64:
        check(f"mad.wide.{kind}", [2 * n, n, n, 2 * n], triples, lambda a, b, c: a * b + c)
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        code = f"setp.{name}.{kind} p, a, b; selp.b16 d, 1, 0, p"
        check(code, [16, n, n], pairs, getattr(operator, name))


@settings(max_examples=20)
@given(st.lists(st.tuples(*[st.integers(-(2**63), 2**63)] * 2), min_size=1, max_size=8))
def test_the_carry_joins_words(rows):
    rows = [*rows, (2**32 - 1, 1), (0, 1), (-1, -1)]
    split = ".reg .b32 x<2>, y<2>, z<2>; mov.b64 {x0, x1}, a; mov.b64 {y0, y1}, b;"
    chains = {
        "add.cc.u32 z0, x0, y0; addc.u32 z1, x1, y1;": operator.add,
        "sub.cc.u32 z0, x0, y0; subc.cc.u32 z1, x1, y1;": operator.sub,
        "mad.lo.cc.u32 z0, x0, y0, y0; madc.hi.u32 z1, x0, y0, y1;": lambda a, b: (
            (a % 2**32) * (b % 2**32) + b
        ),
    }
    for chain, reference in chains.items():
        check(f"{split} {chain} mov.b64 d, {{z0, z1}}", [64] * 3, rows, reference)


@pytest.mark.parametrize("kind", INTEGERS)
def test_shift_amounts_are_clamped_and_not_wrapped(kind):
    n = width(kind)
    rows = list(product(integers(kind), [0, 1, n - 1, n, n + 1, 256, 65536, 2**32 - 1]))
    check(f"shl.b{n}", [n, n, 32], rows, lambda a, by: a << min(by, n))
    check(f"shr.{kind}", [n, n, 32], rows, lambda a, by: a >> min(by, n))


@pytest.mark.parametrize("kind", INTEGERS[2:])
def test_bit_fields_and_counts(kind):
    n, places = width(kind), [0, 1, 8, 31, 32, 33, 63, 64, 255, 259]

    def extracted(a, start, length):
        start, length = start % 256, length % 256
        sign = kind[0] == "s" and length and a >> min(start + length - 1, n - 1) & 1
        bits = [a >> start + i & 1 if i < length and start + i < n else sign for i in range(n)]
        return sum(bit << i for i, bit in enumerate(bits))

    def inserted(field, base, start, length):
        mask = 2 ** (length % 256) - 1 << start % 256
        return base & ~mask | field << start % 256 & mask

    rows = list(product(integers(kind)[3:], places, places))
    check(f"bfe.{kind}", [n, n, 32, 32], rows, extracted)
    check(f"bfi.b{n}", [n, n, n, 32, 32], [(a, ~a, *rest) for a, *rest in rows], inserted)
    values = list(zip(integers(kind)))
    check(f"popc.b{n}", [32, n], values, lambda a: (a % 2**n).bit_count())
    check(f"clz.b{n}", [32, n], values, lambda a: n - (a % 2**n).bit_length())
    check(f"bfind.{kind}", [32, n], values, lambda a: max(a, ~a).bit_length() - 1)
    check(f"brev.b{n}", [n, n], values, lambda a: int(f"{a % 2**n:0{n}b}"[::-1], 2))


def test_conversions_between_integers_extend_into_wider_registers():
    for to, source in product(("u8", "s8", *INTEGERS), repeat=2):
        rows = list(zip(integers("u64")))
        for flag, narrow in (("", wrapped), (".sat", limited)):
            found = computed(f"cvt{flag}.{to}.{source} d, a", [64, 64], rows)
            assert found == [narrow(wrapped(a, source), to) % 2**64 for (a,) in rows]


def value_of(bits, kind):
    exponent_bits, fraction_bits = FORMATS[kind]
    sign = -1 if bits >> exponent_bits + fraction_bits else 1
    exponent, fraction = divmod(bits % 2 ** (exponent_bits + fraction_bits), 2**fraction_bits)
    whole = fraction + (2**fraction_bits if exponent else 0)
    scale = max(exponent, 1) - 2 ** (exponent_bits - 1) + 1 - fraction_bits
    return Fraction(sign * whole << max(scale, 0), 1 << max(-scale, 0))


def rounded(exact, kind, mode, zero_is_negative=False):
    exponent_bits, fraction_bits = FORMATS[kind]
    is_negative = exact < 0 or (exact == 0 and zero_is_negative)
    size, least = abs(Fraction(exact)), 2 - 2 ** (exponent_bits - 1)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), least) if size else least
    is_outward = mode == ("rm" if is_negative else "rp")
    to_whole = round if mode == "rn" else math.ceil if is_outward else math.floor
    whole = to_whole(size / Fraction(2) ** (exponent - fraction_bits))
    infinity = 2**exponent_bits - 1 << fraction_bits
    most = infinity if mode == "rn" or is_outward else infinity - 1
    bits = min((exponent - least << fraction_bits) + whole, most)
    return bits | is_negative << exponent_bits + fraction_bits


def floats(kind, count, seed):
    """Finite and not zero. Fractions with few bits make ties, and cancel."""
    (exponent_bits, fraction_bits), random = FORMATS[kind], Random(seed)
    bias, ones = 2 ** (exponent_bits - 1) - 1, 2**fraction_bits - 1
    for _ in range(count):
        near_one = bias + random.randint(-fraction_bits, fraction_bits)
        exponent = random.choice([0, 1, 2 * bias, bias, bias, near_one, near_one])
        sparse = 1 << random.randrange(fraction_bits)
        fraction = random.choice([0, 1, ones, sparse, random.getrandbits(fraction_bits)])
        sign = random.getrandbits(1) << exponent_bits + fraction_bits
        yield sign | (exponent << fraction_bits | fraction or 1)


@pytest.mark.parametrize(
    ("kind", "mode"), [*product(("f32", "f64"), MODES), ("f16", "rn"), ("bf16", "rn")]
)
def test_floating_point_is_rounded_once(kind, mode):
    def exactly(function):
        def reference(*row):
            exact = function(*(value_of(bits, kind) for bits in row))
            return rounded(exact, kind, mode, zero_is_negative=mode == "rm")

        return reference

    n, pairs = width(kind), list(zip(floats(kind, 120, 1), floats(kind, 120, 2), strict=True))
    for name in ("add", "sub", "mul"):
        check(f"{name}.{mode}.{kind}", [n] * 3, pairs, exactly(getattr(operator, name)))
    triples = [(*pair, c) for pair, c in zip(pairs, floats(kind, 120, 3), strict=True)]
    # These leave only the error of the product.
    minus_product = [rounded(-value_of(a, kind) * value_of(b, kind), kind, "rz") for a, b in pairs]
    triples += [(*pair, c) for pair, c in zip(pairs, minus_product, strict=True)]
    check(f"fma.{mode}.{kind}", [n] * 4, triples, exactly(lambda a, b, c: a * b + c))
    if n > 16:
        check(f"div.{mode}.{kind}", [n] * 3, pairs, exactly(operator.truediv))
        positive = [(a % 2 ** (n - 1),) for a, _ in pairs]
        root = exactly(lambda a: Fraction(math.isqrt(int(a * 4**700)), 2**700))
        check(f"sqrt.{mode}.{kind}", [n] * 2, positive, root)


@pytest.mark.parametrize(("kind", "mode"), list(product(FORMATS, MODES)))
def test_conversions_round_and_saturate(kind, mode):
    n, rows = width(kind), list(zip(floats(kind, 80, 4)))
    to_whole = {"rn": round, "rz": int, "rm": math.floor, "rp": math.ceil}[mode]
    for other in INTEGERS:
        found = computed(f"cvt.{mode}i.{other}.{kind} d, a", [64, n], rows)
        assert found == [limited(to_whole(value_of(a, kind)), other) % 2**64 for (a,) in rows]
        # Just past a tie, by less than a double can hold.
        past_tie = wrapped(2**62 + 2 ** (61 - FORMATS[kind][1]) + 1, other)
        values = zip([*integers(other), past_tie])
        check(
            f"cvt.{mode}.{kind}.{other}",
            [n, width(other)],
            values,
            lambda a: rounded(a, kind, mode),
        )
    for wider in (other for other in FORMATS if width(other) > n):
        wide = list(zip(floats(wider, 150, 5)))
        found = computed(f"cvt.{mode}.{kind}.{wider} d, a", [n, width(wider)], wide)
        assert found == [rounded(value_of(a, wider), kind, mode) for (a,) in wide]


ONE, TWO, INF, NAN, MINUS = 0x3F800000, 0x40000000, 0x7F800000, 0x7FC00000, 0x80000000
WORDS = [
    ("shf.l.wrap.b32", 0x89ABCDEF, 0x01234567, 36, 0x12345678),
    ("shf.l.clamp.b32", 0x89ABCDEF, 0x01234567, 36, 0x89ABCDEF),
    ("shf.r.wrap.b32", 0x89ABCDEF, 0x01234567, 36, 0x789ABCDE),
    ("shf.r.clamp.b32", 0x89ABCDEF, 0x01234567, 36, 0x01234567),
    ("prmt.b32", 0x33221100, 0xF7665544, 0xF971, 0xFF00F711),
    ("prmt.b32.f4e", 0x33221100, 0x77665544, 5, 0x44332211),
    ("prmt.b32.b4e", 0x33221100, 0x77665544, 1, 0x66770011),
    ("lop3.b32", 0xF0, 0xCC, 0xAA, 0x1A, 0x1A),
    ("szext.wrap.s32", 0x1280, 40, 0xFFFFFF80),
    ("szext.clamp.u32", 0xFFFF1280, 40, 0xFFFF1280),
    ("szext.clamp.s32", -1, 0, 0),
    ("bmsk.clamp.b32", 28, 8, 0xF0000000),
    ("bmsk.clamp.b32", 32, 8, 0),
    ("bmsk.clamp.b32", 4, 32, 0xFFFFFFF0),
    ("bmsk.wrap.b32", 33, 34, 6),
    ("bmsk.wrap.b32", 4, 32, 0),
    ("szext.wrap.s32", -1, 32, 0),
    ("bfind.shiftamt.s32", -1, -1),
    ("bfind.shiftamt.u32", 0x100, 23),
    ("dp4a.s32.u32", 0xFF020304, 0xFF010101, 1000, 754),
    ("dp2a.hi.u32.s32", 0x00020003, 0xFF050000, 1, 14),
    ("mul24.hi.s32", 0x12FFFFFF, 0x10000, -1),
    ("mad24.hi.sat.s32", 0x7FFFFF, 0x7FFFFF, 0x7FFFFFFF, 0x7FFFFFFF),
    ("add.sat.s32", 0x7FFFFFFF, 5, 0x7FFFFFFF),
    ("add.s16x2", 0x0001FFFF, 0x00010002, 0x00020001),
    ("min.s16x2", 0x0001FFFF, 0x80000002, 0x8000FFFF),
    ("max.relu.s32", -4, -9, 0),
    ("min.f32", NAN, ONE, ONE),
    ("max.f32", ONE, NAN, ONE),
    ("max.NaN.f32", ONE, NAN, NAN),
    ("min.f32", 0, MINUS, MINUS),
    ("min.f32", MINUS, 0, MINUS),
    ("max.f32", MINUS, 0, 0),
    ("max.f32", ONE, 0, TWO, TWO),
    ("min.xorsign.abs.f32", ONE, MINUS | TWO, MINUS | ONE),
    ("max.bf16x2", 0x7FC08000, 0x3F800000, 0x3F800000),
    ("copysign.f32", MINUS, ONE, MINUS | ONE),
    ("mul.ftz.f32", MINUS | 1, TWO, MINUS),
    ("mul.ftz.f32", 0x00800000, 0x3F000000, 0),
    ("mul.rm.f32", 0, ONE, 0),
    ("mul.rp.f32", MINUS, ONE, MINUS),
    ("add.sat.f32", ONE, ONE, ONE),
    ("add.sat.f32", NAN, ONE, 0),
    ("fma.rz.f32", 0x7F7FFFFF, TWO, MINUS | INF, MINUS | INF),
    ("fma.rn.relu.f16x2", 0x4000C000, 0x40004000, 0x3C003C00, 0x45000000),
    ("div.approx.f32", TWO, 0x7F000000, 0),
    ("ex2.approx.ftz.f32", TWO, 0x40800000),
    ("cvt.rzi.s32.f32", NAN, 0),
    ("cvt.rni.f32.f32", 0xBF000000, MINUS),
    ("cvt.rn.f16x2.f32", ONE, TWO, 0x3C004000),
    ("cvt.rn.satfinite.bf16x2.f32", INF, MINUS | INF, 0x7F7FFF7F),
    ("cvt.rna.tf32.f32", ONE | 0x1000, ONE | 0x2000),
    ("cvt.rz.tf32.f32", ONE | 0x3FFF, ONE | 0x2000),
    ("cvt.pack.sat.u8.s32.b32", 300, -5, 0xABCD, 0xABCDFF00),
    ("set.ltu.u32.f32", NAN, ONE, -1),
    ("set.ne.f32.f32", NAN, ONE, 0),
    ("set.gt.f16x2.f16x2", 0x40000000, 0x3C003C00, 0x3C000000),
    ("slct.b32.f32", 4, 5, MINUS, 4),
    ("testp.subnormal.f32 p, a; selp.b32 d, 4, 5, p", 1, 4),
    ("setp.eq.ftz.f32 p|q, a, b; selp.b32 d, 4, 5, q", 1, 0, 5),
    ("setp.eq.u32 q, a, 0; setp.lt.and.s32 p, a, b, !q; selp.b32 d, 4, 5, p", -1, 0, 4),
    (".reg .b16 h; cvt.rn.satfinite.e4m3x2.f32 h, a, b; cvt.u32.u16 d, h", INF, ONE, 0x7E38),
    (
        ".reg .b8 x<4>; mov.b32 {x0, x1, _, x3}, a; mov.b32 d, {x3, x1, x1, x0}",
        0x04030201,
        0x01020204,
    ),
]


def test_worked_examples():
    for code, *row, result in WORDS:
        check(code, [32] * (len(row) + 1), [row, row], lambda *_, result=result: result)
    check("cvt.rzi.s64.f32", [64, 32], [(NAN,)], lambda a: 2**63)
    check("cvt.rzi.u32.f64", [32, 64], [(0x7FF8 << 48,)], lambda a: 2**31)
    # It reads and gives only an upper word.
    check("rcp.approx.ftz.f64", [64, 64], [(0x40080000FFFFFFFF,)], lambda a: 0x3FD55555 << 32)
    swap = ".reg .b128 w; mov.b128 w, {a, b}; mov.b128 {_, d}, w"
    check(swap, [64] * 3, [(1, 2), (3, 4)], lambda a, b: b)


@pytest.mark.parametrize("narrow", ["f16", "bf16"])
def test_mixed_precision_widens_all_operands_but_the_last(narrow):
    a, b = (rounded(Fraction(n, 128), narrow, "rn") for n in (129, -131))
    c, exact = rounded(Fraction(3), "f32", "rn"), Fraction(129, 128)
    for opcode, widths, row, result in (
        ("add", [16, 32], (a, c), exact + 3),
        ("sub.rz", [16, 32], (a, c), exact - 3),
        ("add.rn.sat", [16, 32], (a, c), Fraction(1)),
        ("fma.rn", [16, 16, 32], (a, b, c), exact * Fraction(-131, 128) + 3),
    ):
        code = f"{opcode}.f32.{narrow} {', '.join('dabc'[: len(row) + 1])}"
        assert computed(code, [32, *widths], [row]) == [rounded(result, "f32", "rn")], opcode
