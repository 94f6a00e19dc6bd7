"""References for the kernels in builtin/ that compute in floating point."""

from dataclasses import replace

import numpy as np

from kerneldrift.collector.checking.launches import Array, Launch
from kerneldrift.collector.kernels.references.inputs import (
    THREADS,
    halves,
    ordinary,
    pairs,
    with_edges,
)
from kerneldrift.collector.kernels.references.memory import by_value, given, updated, written
from kerneldrift.collector.kernels.references.scalars import rounded
from kerneldrift.collector.kernels.references.tiles import RECURRENCE_TURNS, recur
from kerneldrift.collector.kernels.references.tolerances import (
    Allowed,
    Rules,
    either_zero,
    multiply_add,
)
from kerneldrift.collector.kernels.references.written import in_groups, private_lookup

SCALE = float(np.float32(-1.7))
SAXPY_LENGTH = 100


def saxpy_buffers(rules: Rules) -> tuple[Array, Array, Allowed]:
    """x, y, and what y becomes. Both go on past SAXPY_LENGTH, where y must stay as it is."""
    x, y = (
        np.vstack([edges, ordinary("f32", seed=s)])
        for edges, s in zip(pairs("f32"), "xy", strict=True)
    )
    is_inside = np.arange(len(x))[:, None] < SAXPY_LENGTH
    # The scale is negative, so past the end this adds -0, which changes nothing.
    scale, used = np.full(x.shape, SCALE), np.where(is_inside, x, 0.0)
    after = multiply_add(scale, used, y, "f32")
    return x, y, rules.result(after, "f32", used, y, rounded(scale * used, "f32"))


def saxpy(rules: Rules) -> list[Launch]:
    x, y, after = saxpy_buffers(rules)
    scalars = by_value("f32", SCALE), by_value("u32", SAXPY_LENGTH)
    return [in_groups("saxpy", 2, THREADS, updated("f32", y, after), given("f32", x), *scalars)]


def clamp_ratio(rules: Rules, *, nans: bool = True, edges: bool = True) -> list[Launch]:
    """Some flags make a NaN undefined, and some every other edge as well."""
    top, bottom = pairs("f32") if edges else (ordinary("f32"), ordinary("f32", seed="b"))
    # Mostly low, so that the quotient shows.
    floor = with_edges("f32", seed="floor") if edges else ordinary("f32", seed="floor")
    floor = np.where(np.abs(floor) > 1, -np.abs(floor), floor)
    if not nans:
        has_nan = np.isnan(top / bottom) | np.isnan(floor)
        top, bottom, floor = (np.where(has_nan, 3.0, values) for values in (top, bottom, floor))
    ratio = rules.quotient(top, bottom, "f32")
    greater = either_zero(replace(ratio, values=np.fmax(ratio.values, floor)), ratio.values, floor)
    out = updated("f32", floor, rules.result(greater, "f32", floor, ratio.values))
    return [in_groups("clamp_ratio", 1, THREADS, out, given("f32", top), given("f32", bottom))]


def block_sum() -> list[Launch]:
    values = ordinary("f32", 2 * 256)
    partial = values.reshape(2, 256)
    while partial.shape[1] > 1:
        lower, upper = np.hsplit(partial, 2)
        partial = rounded(lower + upper, "f32")
    return [in_groups("block_sum", 2, 256, written("f32", partial), given("f32", values))]


def helpers() -> list[Launch]:
    threads = 8
    rows = ordinary("f32", threads * 20).reshape(threads, 20)
    points = halves("f32", 500, 2 * threads).reshape(threads, 2)
    (real, imaginary), after = points.T, rows.copy()
    after[:, 0], after[:, 19] = real * real - imaginary * imaginary, 2 * real * imaginary
    return [
        in_groups("call_helpers", 1, threads, updated("f32", rows, after), given("f32", points))
    ]


def pressure() -> list[Launch]:
    data = halves("f32", 2, THREADS * 48).reshape(THREADS, 48)
    arguments = updated("f32", data, recur(data, 7)), by_value("i32", RECURRENCE_TURNS)
    return [in_groups("many_live", 1, THREADS, *arguments), private_lookup()]


def blend_pairs() -> list[Launch]:
    data, toward = halves("f16x2", 30), np.array([0.75, -12.5])
    out = updated("f16x2", data, data + (toward - data) * toward[0])
    return [in_groups("blend_pairs", 1, THREADS, out, by_value("f16x2", toward))]


def tiled() -> list[Launch]:
    size = 32
    left, right = (halves("f32", 200, size * size, seed).reshape(size, size) for seed in "ab")
    inputs = given("f32", left), given("f32", right), by_value("i32", size)
    return [Launch("multiply", (size, size), (16, 16), [written("f32", left @ right), *inputs])]
