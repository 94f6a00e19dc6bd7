"""Wraps a few lines of PTX into a kernel, and interprets it."""

import numpy as np

from kerneldrift.collector.checking.launches import Buffer, Launch
from kerneldrift.collector.devices.ptx.interpreter import Interpreter

T = np.arange(64)
ODD = "and.b32 r0, t, 1; setp.eq.b32 p, r0, 1;"


def module(body, before="", parameters=""):
    """Each thread has its number in `t`, and leaves `d` at `at`, its own place in `out`."""
    return f""".version 8.0 .target sm_90 .address_size 64 {before}
        .entry k(.param .u64 first {parameters}) {{
        .reg .b32 t, d, r<4>; .reg .b64 out, at, a<4>; .reg .pred p, q;
        mad.lo.u32 t, %ctaid.x, %ntid.x, %tid.x;
        ld.param.u64 out, [first]; mad.wide.u32 at, t, 4, out; mov.b32 d, 0;
        {body}
        st.global.b32 [at], d; ret; }}"""


def run(text, *others, threads=64, block=64, expect=None, shared_bytes=0, dtype=np.int32):
    out = Buffer(np.zeros(threads, dtype), expect)
    out.values.flags.writeable = False
    launch = Launch("k", (threads,), (block,), [out, *others], shared_bytes)
    return Interpreter(text).run(launch)[0].tolist()
