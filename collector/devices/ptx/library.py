"""Stand-ins, written in PTX, for the external functions that ordinary kernels call."""

from functools import cache

from kerneldrift.collector.readers.ptx_syntax import Module, parse_ptx

_MAX_CAPTURED = 16
_HEAP_BYTES = 65536
_REGISTERS = ".reg .pred p; .reg .b32 w<3>; .reg .b64 d<3>;"


def _function(name: str, result: int, parameters: list[int], body: str = "") -> str:
    """Sizes are in bits. The result is `r`, and the parameters are `a0`, `a1` and so on."""
    returned = f"(.reg .b{result} r)" if result else ""
    taken = ", ".join(f".reg .b{bits} a{number}" for number, bits in enumerate(parameters))
    return f".func {returned} {name}({taken}) {{ {_REGISTERS} {body} ret; }}"


def _constant(name: str, parameters: list[int], value: int) -> str:
    return _function(name, 32, parameters, f"mov.b32 r, {value};")


def _by_dimension(name: str, beyond: int, value: str) -> str:
    """`value` leaves its result in `w0`, and has `?` for the axis."""
    cases = "".join(
        f"{value.replace('?', axis)} setp.eq.u32 p, a0, {number}; @p cvt.u64.u32 r, w0;"
        for number, axis in enumerate("xyz")
    )
    return _function(f"_Z{len(name)}{name}j", 64, [32], f"mov.b64 r, {beyond}; {cases}")


def _opencl() -> list[str]:
    return [
        _by_dimension("get_local_id", 0, "mov.u32 w0, %tid.?;"),
        _by_dimension("get_group_id", 0, "mov.u32 w0, %ctaid.?;"),
        _by_dimension("get_local_size", 1, "mov.u32 w0, %ntid.?;"),
        _by_dimension("get_enqueued_local_size", 1, "mov.u32 w0, %ntid.?;"),
        _by_dimension("get_num_groups", 1, "mov.u32 w0, %nctaid.?;"),
        _by_dimension("get_global_id", 0, "mad.lo.u32 w0, %ctaid.?, %ntid.?, %tid.?;"),
        _by_dimension("get_global_size", 1, "mul.lo.u32 w0, %nctaid.?, %ntid.?;"),
        _by_dimension("get_global_offset", 0, "mov.u32 w0, 0;"),
        _function("_Z7barrierj", 0, [32], "bar.sync 0;"),
        _function("_Z18work_group_barrierj", 0, [32], "bar.sync 0;"),
        _function("_Z9mem_fencej", 0, [32]),
        _function("_Z14read_mem_fencej", 0, [32]),
        _function("_Z15write_mem_fencej", 0, [32]),
    ]


def _static_schedule(name: str, bits: int) -> str:
    """The one thread gets every chunk in turn, or the whole range if the schedule has no chunks.

    The parameters are: place, thread, schedule, &is_last, &lower, &upper, &stride, step and chunk.
    """
    x = "w" if bits == 32 else "d"
    body = f"""
        st.b32 [a3], 1;
        ld.b{bits} {x}0, [a4]; ld.b{bits} {x}1, [a5];
        sub.s{bits} {x}1, {x}1, {x}0; add.s{bits} {x}1, {x}1, 1;
        and.b32 w2, a2, 0xFFFF;
        setp.eq.u32 p, w2, 33; setp.eq.or.u32 p, w2, 91, p; setp.gt.and.s{bits} p, a8, 0, p;
        @p mul.lo.s{bits} {x}1, a8, a7;
        st.b{bits} [a6], {x}1;
        add.s{bits} {x}1, {x}1, {x}0; sub.s{bits} {x}1, {x}1, 1;
        st.b{bits} [a5], {x}1;
    """
    return _function(name, 0, [64, 32, 32, 64, 64, 64, 64, bits, bits], body)


def _parallel(name: str, extra: list[int]) -> str:
    """Calls the region `a5` with two thread numbers, and the `a8` values that `a7` points to."""
    body = f""".local .b32 zero; .reg .b64 v<{_MAX_CAPTURED}>;
        st.local.b32 [zero], 0; cvta.local.u64 d0, zero;"""
    for count in range(_MAX_CAPTURED + 1):
        if count:
            body += f"ld.b64 v{count - 1}, [a7+{8 * (count - 1)}];"
        arguments = ", ".join(["d0", "d0", *(f"v{number}" for number in range(count))])
        call = f"call a5, ({arguments}), any;"
        # With more values than that, the last call does not fit, and the launch is not run.
        body += f"setp.eq.u64 p, a8, {count}; @p {call} @p ret;" if count < _MAX_CAPTURED else call
    return _function(name, 0, [64, 32, 32, 32, 32, 64, 64, 64, 64, *extra], body)


def _openmp() -> list[str]:
    """The device runtime, as the only thread of the only team sees it."""
    # A full heap is no fault of the kernel's, so it calls what is not defined, and is not run.
    allocate = f"""
        cvta.global.u64 r, __kmpc_heap; add.s64 d0, a0, 15; and.b64 d0, d0, -16;
        atom.global.add.u64 d1, [__kmpc_heap_used], d0; add.s64 r, r, d1;
        add.s64 d1, d1, d0; setp.gt.u64 p, d1, {_HEAP_BYTES}; @p call malloc;
    """
    free = "add.s64 d0, a1, 15; and.b64 d0, d0, -16; neg.s64 d0, d0;"
    free += "red.global.add.u64 [__kmpc_heap_used], d0;"
    ones = ("omp_get_num_threads", "omp_get_num_teams", "__kmpc_get_hardware_num_threads_in_block")
    zeros = ("omp_get_thread_num", "omp_get_team_num", "__kmpc_get_hardware_thread_id_in_block")
    barriers = ("barrier", "barrier_simple_spmd", "barrier_simple_generic")
    ends = ("for_static_fini", "distribute_static_fini", "end_single", "end_master")
    return [
        f".global .b8 __kmpc_heap[{_HEAP_BYTES}]; .global .b64 __kmpc_heap_used;",
        ".extern .func malloc();",
        # -1 tells the thread to run the user's code.
        _constant("__kmpc_target_init", [64, 64], -1),
        _function("__kmpc_target_deinit", 0, []),
        _constant("__kmpc_global_thread_num", [64], 0),
        _constant("__kmpc_get_warp_size", [], 32),
        _constant("__kmpc_single", [64, 32], 1),
        _constant("__kmpc_master", [64, 32], 1),
        *(_constant(name, [], 1) for name in ones),
        *(_constant(name, [], 0) for name in (*zeros, "omp_is_initial_device")),
        *(_function(f"__kmpc_{name}", 0, [64, 32]) for name in (*barriers, *ends)),
        *(
            _static_schedule(f"__kmpc_{loop}_static_init_{suffix}", 8 * int(suffix[0]))
            for loop in ("for", "distribute")
            for suffix in ("4", "4u", "8", "8u")
        ),
        _parallel("__kmpc_parallel_51", []),
        _parallel("__kmpc_parallel_60", [32]),
        _function("__kmpc_alloc_shared", 64, [64], allocate),
        _function("__kmpc_free_shared", 0, [64, 64], free),
    ]


def needs_one_thread(name: str) -> bool:
    return name.startswith(("__kmpc_", "omp_"))


@cache
def library() -> Module:
    cuda = [
        _constant("vprintf", [64, 64], 0),
        _function("__assertfail", 0, [64, 64, 32, 64, 64], "trap;"),
    ]
    return parse_ptx("\n".join([*cuda, *_opencl(), *_openmp()]))
