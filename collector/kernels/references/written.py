"""References for the kernels in builtin/ that have little arithmetic, by their functions' names.

Where several threads would race there is only one, but threads may store one value in one place.
"""

import numpy as np

from kerneldrift.collector.checking.launches import (
    Argument,
    Array,
    ByValue,
    Launch,
    Local,
)
from kerneldrift.collector.kernels.references.inputs import THREADS, noise, ordinary, with_edges
from kerneldrift.collector.kernels.references.memory import (
    by_value,
    given,
    updated,
    with_an_int,
    written,
)


def in_groups(entry: str, groups: int, threads: int, *arguments: Argument) -> Launch:
    return Launch(entry, (groups * threads,), (threads,), arguments)


def _alone(entry: str, *arguments: Argument) -> Launch:
    return in_groups(entry, 1, 1, *arguments)


def _row(*values: float) -> Array:
    return np.array(values)


def kernel_call() -> list[Launch]:
    low, high, margin = _row(-3, 40), _row(1000, -7), 11
    box = ByValue(np.array([*low, *high], np.int32))
    area, grown = (np.full(THREADS, (high + by - low).prod()) for by in (0, margin))
    return [
        in_groups("measure", 2, 32, written("i32", area), box),
        in_groups("measure_grown", 2, 32, written("i32", grown), box, by_value("i32", margin)),
    ]


def debug_info() -> list[Launch]:
    letters = [ord("spell"[(63 - t) % 5]) << 3 for t in range(THREADS)]
    return [in_groups("spell", 1, THREADS, written("u32", _row(*letters)))]


def _take_padded() -> Launch:
    tag, weight, count = -100, 1 + 2**-30, -30000
    fields = np.dtype([("tag", "i1"), ("weight", "f8"), ("count", "i2")], align=True)
    memory = np.frombuffer(bytearray(noise(fields.itemsize, "padding")), np.uint8)
    for name, value in (("tag", tag), ("weight", weight), ("count", count)):
        memory.view(fields)[name] = value
    return _alone("take_padded", written("f64", _row(weight * count + tag)), ByValue(memory))


def opencl_aggregates() -> list[Launch]:
    large = ordinary("i32", 24) // 2
    narrow = by_value("i8", -100), by_value("u16", 65000), by_value("f32x3", _row(1, 2, 0.25))
    return [
        _alone("take_single", written("f32", _row(-0.1)), by_value("f32", -0.1)),
        _take_padded(),
        _alone("take_large", written("i32", large[0] + large[23]), by_value("i32", large)),
        # These bits are a signalling NaN, to a back end that passes the union as a float.
        _alone("take_union", written("i32", _row(0xFF800001)), by_value("i32", 0xFF800001)),
        _alone("take_narrow", written("f32", _row(-100 + 65000 + 0.25)), *narrow),
    ]


def captures() -> list[Launch]:
    data = ordinary("i32") // 2
    return [in_groups("for_each", 1, THREADS, with_an_int(updated("i32", data, data - 7), -7))]


def offload_aggregates() -> list[Launch]:
    view = with_an_int(written("f32", np.ones(3), where=np.arange(3) == 2), 3)
    large = ordinary("i32", 24)
    empty, flag = by_value("u8", 0xDA), by_value("u8", 1)
    return [
        _alone("take_view", view),
        _take_padded(),
        _alone("take_large", written("i32", large[0]), by_value("i32", large)),
        _alone("take_narrow", written("i32", _row(-30000)), empty, flag, by_value("i16", -30000)),
    ]


def address_spaces() -> list[Launch]:
    before, mine = 1000, -7
    out = updated("i32", _row(before), _row(mine + mine + before))
    return [_alone("every_space", out, given("i32", _row(mine)), Local(4))]


def work_group_size() -> list[Launch]:
    return [
        Launch("required_size", (128, 2), (64, 2), [written("u32", np.full(128, 64))]),
        in_groups("hinted_size", 3, 128, written("u32", np.full(3 * 128, 3))),
    ]


def launch_bounds() -> list[Launch]:
    return [
        in_groups("bounded", 1, 96, written("u32", np.full(96, 96))),
        in_groups("resident", 3, 2, written("u32", np.full(3, 3))),
    ]


def opencl_atomics() -> list[Launch]:
    """It leaves out highest_local, whose only result is local memory that nothing has set."""
    return [
        in_groups("count_global", 2, THREADS, updated("i32", _row(-5), _row(2 * THREADS - 5))),
        _alone("claim", updated("i32", _row(0), _row(1)), written("i32", _row(1))),
    ]


def offload_atomics() -> list[Launch]:
    # The count carries into the upper half.
    start, values = _row(2**32 - 5), ordinary("i32")
    highest = np.vstack([[max(values.max(), 0)], values[1:]])
    return [
        in_groups("count", 2, THREADS, updated("u64", start, start + 2 * THREADS)),
        # It has an owner, so every thread fails and sees the same one.
        in_groups(
            "claim", 1, THREADS, updated("i32", _row(-9), _row(-9)), written("i32", _row(-9))
        ),
        in_groups("highest", 1, THREADS, updated("i32", values, highest)),
    ]


def float_atomics() -> list[Launch]:
    def adding(entry: str, real: str, start: float) -> Launch:
        total = updated(real, _row(start), _row(start + 2 * THREADS * 0.75))
        return in_groups(entry, 2, THREADS, total, by_value(real, 0.75))

    return [adding("add_float", "f32", -10.125), adding("add_double", "f64", 2**-30 - 10)]


def template_shared() -> list[Launch]:
    data = with_edges("f32")
    return [in_groups("mirror", 1, THREADS, updated("f32", data, data[::-1]))]


def global_variables() -> list[Launch]:
    """The kernel counts its launches, so this holds only for a module that was just loaded."""
    return [Launch("use_globals", (1,), (1,), [written("f32", _row(1))], shared_bytes=4)]


def private_lookup() -> Launch:
    data = ordinary("u32", 24)
    data[0] = 2**32 - 3
    after = np.vstack([data[data[0, 0] % 24], data[1:]])
    return _alone("private_lookup", updated("i32", data, after))


def kernel_attribute() -> list[Launch]:
    return [_alone("store_one", written("i32", _row(1)))]
