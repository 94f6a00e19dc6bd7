"""Whole kernels: memory, control flow, threads that work together, and how a launch can end."""

import numpy as np
import pytest

from kerneldrift.collector.checking.launches import ByValue, Fault, Launch, Local, NotRun
from kerneldrift.collector.devices.ptx import bounds
from kerneldrift.collector.devices.ptx.interpreter import Interpreter
from tests.support.ptx_kernels import ODD, T, module, run

pytestmark = pytest.mark.filterwarnings("error")

KERNELS = {
    "loop": (
        "mov.b32 r0, t; L: add.s32 d, d, r0; sub.s32 r0, r0, 1; setp.gt.s32 p, r0, 0; @p bra L;",
        T * (T + 1) // 2,
    ),
    "table": (
        "and.b32 r0, t, 1; ways: .branchtargets A, B; brx.idx r0, ways; A: add.s32 d, d, 5; "
        "B: add.s32 d, d, 1;",
        6 - 5 * (T % 2),
    ),
    "scopes": (
        "{ .reg .b32 t; mov.b32 t, 7; bra L; trap; L: mov.b32 d, t; } { bra L; trap; "
        "L: add.s32 d, d, t; }",
        T + 7,
    ),
    "two spaces": (
        ".local .b32 own; .shared .b32 all; st.local.b32 [own], t; st.shared.b32 [all], 9; "
        f"{ODD} cvta.local.u64 a0, own; @p cvta.shared.u64 a0, all; ld.b32 d, [a0]; "
        "isspacep.shared q, a0; @q neg.s32 d, d;",
        np.where(T % 2, -9, T),
    ),
    "alloca": (
        "alloca.u64 a0, 256, 8; mad.wide.u32 a0, t, 4, a0; st.local.b32 [a0], t; "
        "ld.local.b32 d, [a0];",
        T,
    ),
    "shuffle down": (
        "shfl.sync.down.b32 d|p, t, 3, 0x181f, -1; @!p mov.b32 d, -1;",
        np.where(T % 8 < 5, T + 3, -1),
    ),
    "shuffle up": ("shfl.sync.up.b32 d, t, 2, 0, -1;", np.where(T % 32 < 2, T, T - 2)),
    "shuffle across": ("shfl.sync.bfly.b32 d, t, 5, 31, -1;", T ^ 5),
    "shuffle from": ("shfl.sync.idx.b32 d, t, 19, 0x101f, -1;", T // 16 * 16 + 3),
    "shuffle after a detour": (
        f"{ODD} @p bra B; A: shfl.sync.bfly.b32 d, d, 1, 31, -1; bra C; B: mov.b32 d, t; bra A; C:",
        np.where(T % 2, 0, T + 1),
    ),
    "ballot": ("setp.lt.u32 p, t, 35; vote.sync.ballot.b32 d, p, -1;", np.where(T < 32, -1, 7)),
    "vote": ("setp.lt.u32 p, t, 35; vote.sync.all.pred q, p, -1; selp.b32 d, 1, 0, q;", T < 32),
    "active": (f"{ODD} @!p activemask.b32 d;", np.where(T % 2, 0, 0x55555555)),
    "match": (
        "shr.u32 r0, t, 2; match.any.sync.b32 d, r0, -1;",
        (15 << T % 32 // 4 * 4).astype(np.int32),
    ),
    "redux": ("redux.sync.add.s32 d, t, -1;", np.where(T < 32, 496, 1520)),
    "count at a barrier": (
        f"setp.ge.u32 q, t, 10; @q exit; {ODD} bar.red.popc.u32 d, 0, p;",
        5 * (T < 10),
    ),
    "atomic maximum": (
        ".shared .b32 top; st.shared.b32 [top], -70; bar.sync 0; sub.s32 r0, t, 60; "
        "red.shared.max.s32 [top], r0; bar.sync 0; ld.shared.b32 d, [top];",
        0 * T + 3,
    ),
    "count down": (
        "st.b32 [at], t; atom.dec.u32 _, [at], 40; ld.b32 d, [at];",
        np.where((T == 0) | (T > 40), 40, T - 1),
    ),
    "subnormal sums": (
        ".shared .b32 sum; st.shared.b32 [sum], 0; st.b32 [at], 0; bar.sync 0; "
        "red.shared.add.f32 [sum], 0f00000001; red.global.add.f32 [at], 0f00000001; bar.sync 0; "
        "ld.shared.b32 d, [sum]; ld.b32 r0, [at]; mad.lo.s32 d, r0, 100, d;",
        0 * T + 64,
    ),
    "swap of a last odd byte": (
        ".shared .b8 s[3]; .reg .b16 h; st.shared.b8 [s+2], 7; bar.sync 0; "
        "atom.shared.cas.b16 h, [s+2], 0, 0; cvt.u32.u8 d, h;",
        0 * T + 7,
    ),
    "narrow loads": (
        "st.b32 [at], 0x80FE; ld.s8 r0, [at]; ld.b16 r1, [at]; ld.s16 a0, [at]; "
        "shr.u64 a0, a0, 60; cvt.u32.u64 d, a0; mad.lo.s32 d, r0, r1, d;",
        0 * T + 15 - 2 * 0x80FE,
    ),
    "votes in two places": (
        "setp.lt.u32 p, t, 32; setp.eq.u32 q, t, t; @p bra B; barrier.red.or.pred q, 0, !q; bra C; "
        "B: barrier.red.or.pred q, 0, !q; C: selp.b32 d, 1, 0, q;",
        0 * T,
    ),
    "tickets": (
        ".shared .b32 next; st.shared.b32 [next], 5; bar.sync 0; atom.shared.add.u32 d, [next], 2;",
        5 + 2 * T,
    ),
    "one winner": (
        ".shared .b32 lock; st.shared.b32 [lock], 99; bar.sync 0; "
        "atom.shared.cas.b32 d, [lock], 99, t;",
        99 * (T == 0),
    ),
    "wrapping count": (
        ".shared .b32 n; st.shared.b32 [n], 0; bar.sync 0; red.shared.inc.u32 [n], 9; "
        "bar.sync 0; ld.shared.b32 d, [n];",
        0 * T + 4,
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name):
    body, expected = KERNELS[name]
    assert run(module(body)) == expected.tolist()


def test_a_barrier_in_a_function_joins_callers_from_different_places():
    before = ".extern .shared .b32 s[]; .func meet() { barrier.sync 0; ret; }"
    store = "mov.u32 r1, s; mad.lo.u32 r2, %tid.x, 4, r1; st.shared.b32 [r2], t;"
    body = f"{ODD} @p bra B; {store} call meet; bra C; B: {store} call meet; C:"
    body += "xor.b32 r2, r2, 4; ld.shared.b32 d, [r2];"
    found = run(module(body, before), threads=128, shared_bytes=256)
    assert found == [t ^ 1 for t in range(128)]


def test_the_address_of_a_parameter_is_not_taken_for_one_of_the_kernels():
    before = """.func (.reg .b32 r) f(.param .b32 x) {
        .reg .b64 a; mov.b64 a, x; ld.param.b32 r, [a]; ret; }"""
    body = "mov.b64 a0, first; .param .b32 x; st.param.b32 [x], t; call (d), f, (x);"
    assert run(module(body, before)) == T.tolist()


def test_each_block_of_a_large_launch_has_its_own_local_argument():
    body = """ld.param.u64 a0, [tile]; mad.wide.u32 a1, %tid.x, 4, a0; st.shared.b32 [a1], t;
        bar.sync 0; ld.shared.b32 d, [a0+4];"""
    text = module(body, parameters=", .param .u64 .ptr .shared .align 4 tile")
    assert run(text, Local(256), threads=65536) == [t // 64 * 64 + 1 for t in range(65536)]


def test_initialisers_hold_addresses():
    bytes_of = ", ".join(f"0xFF{'00' * n}(generic(words)+4)" for n in range(8))
    before = f""".const .u32 words[] = {{10, 20, -30}}; .global .u8 packed[9] = {{{bytes_of}}};
        .global .u64 pointer = generic(words)+8;"""
    body = f"{ODD} ld.global.u64 a0, [pointer]; @p ld.global.u64 a0, [packed]; ld.b32 d, [a0];"
    assert run(module(body, before))[:2] == [-30, 20]


FAULTS = {
    "st.global.b32 [at+4], t;": (
        "st.global.b32 is out of bounds at offset 256 of argument 0, which has 256 bytes"
    ),
    "ld.b32 d, [at+-4];": "ld.b32 is out of bounds at offset -4 of argument 0, which has 256 bytes",
    "ld.b64 a0, [at];": "ld.b64 is misaligned at offset 4 of argument 0, which has 256 bytes",
    ".shared .b8 s[6]; st.shared.b32 [s+4], t;": (
        "st.shared.b32 is out of bounds at offset 4 of s, which has 6 bytes"
    ),
    "ld.shared.b32 d, [at];": "ld.shared.b32 is out of bounds, in no argument or variable",
    ".shared .b32 s; .local .b32 l; mov.b64 a0, s; mov.b64 a1, l; ld.local.b32 d, [a0];": (
        "ld.local.b32 is out of bounds, in no argument or variable"
    ),
    "mov.b64 a0, 0; ld.b32 d, [a0];": "ld.b32 is out of bounds, in no argument or variable",
    "cvta.param.u64 a0, first; st.b32 [a0], t;": "st.b32 writes to parameter 0, which is read-only",
    "setp.eq.u32 p, t, 63; @p trap;": "the kernel reaches a trap",
    "call out, (), any;": "call of an address that is no function's",
    "shr.u32 r0, t, 5; bar.sync r0;": (
        "bar.sync never completes: threads wait at different barriers"
    ),
}
NOT_RUN = {
    "wgmma.fence.sync.aligned;": "unknown instruction wgmma.fence.sync.aligned",
    "add.odd.s32 d, t, t;": "unknown instruction add.odd.s32",
    "ld.global.odd.b32 d, [at];": "unknown instruction ld.global.odd.b32",
    "atom.odd.add.u32 d, [at], 1;": "unknown instruction atom.odd.add.u32",
    "setp.odd.s32 p, t, t;": "unknown instruction setp.odd.s32",
    "mov.u32 d, %clock;": "unknown special register %clock",
    "mov.u32 d, %warpid;": "unknown special register %warpid",
    ".local .b32 l; cvta.local.u64 a0, l; atom.add.u32 d, [a0], 1;": (
        "atom.add.u32 is undefined on the stack"
    ),
    ".odd 4;": "unknown directive .odd",
    ".local .u24 x;": "unknown declaration .local .u24",
    "call elsewhere;": "unknown external function elsewhere",
    "call k, (at);": "call of the kernel k, which PTX does not allow",
    "call (d), omp_get_team_num;": (
        "external function omp_get_team_num is known only for one thread"
    ),
    "add.s32 d, t, at;": "cannot read the operands of add.s32",
    "add.s32 d, t;": "cannot read the operands of add.s32",
    "bra nowhere;": "cannot read the operands of bra",
    "{": "cannot read the PTX: its braces do not match",
    "L: fma.rn.f64 a0, at, at, at; bra L;": "over the bound on steps",
    "L: bra L;": "over the bound on steps",
    "call again;": "over the bound on the depth of calls",
    "alloca.u64 a0, 1000000000;": "over the bound on memory",
}


@pytest.mark.parametrize(("body", "reason"), [*FAULTS.items(), *NOT_RUN.items()])
def test_a_launch_that_does_not_finish_says_why(body, reason, monkeypatch):
    monkeypatch.setattr(bounds, "MAX_STEPS", 50_000)
    before = """.extern .func elsewhere(); .extern .func (.reg .b32 r) omp_get_team_num();
        .func again() { call again; }"""
    with pytest.raises(Fault if body in FAULTS else NotRun) as raised:
        run(module(body, before))
    assert str(raised.value) == reason


def test_a_launch_must_fit_the_kernel():
    text = module("ld.param.s16 d, [n];", ".entry other() { odd; }", ", .param .u16 n")
    short = ByValue(np.array([-3], np.int16))
    assert run(text, short) == [-3] * 64
    with pytest.raises(NotRun, match="takes 2 arguments, not 1"):
        run(text)
    with pytest.raises(NotRun, match="argument 1 does not fit its parameter of 2 bytes"):
        run(text, ByValue(np.array([3], np.int32)))
    with pytest.raises(NotRun, match="no multiple"):
        run(text, short, block=48)
    with pytest.raises(NotRun, match="over the bound of 1048576 threads"):
        Interpreter(text).run(Launch("k", (2**20, 2**20), (1, 1), []))


def test_the_openmp_stand_in_has_a_bounded_heap():
    before = ".extern .func (.reg .b64 r) __kmpc_alloc_shared(.reg .b64 size);"
    body = "call (a0), __kmpc_alloc_shared, (SIZE); st.b32 [a0+4], 7; ld.b32 d, [a0+4];"
    assert run(module(body.replace("SIZE", "8"), before), threads=1, block=1) == [7]
    with pytest.raises(NotRun, match="malloc"):
        run(module(body.replace("SIZE", "100000"), before), threads=1, block=1)
