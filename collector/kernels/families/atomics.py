"""Atomics and fences, by operation, type, scope, ordering and address space.

Each kernel leaves the same values in whatever order its threads run, rounding apart.
"""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import OFFLOAD, OPENCL, Member, buffers

_GLOBAL_UPDATES = {
    "add": "u8 u16 u32 u64 f16 f32 f64",
    "sub": "u32 f32",
    "max": "i16 i32 u64 f32",
    "min": "f64",
    "xor": "u64",
}
_SHARED_UPDATES = {"add": "u32 f32 f64", "min": "i64", "or": "u8"}
_SCOPES = {"group": "__MEMORY_SCOPE_WRKGRP", "device": "__MEMORY_SCOPE_DEVICE"}
_OPENCL_SCOPES = {"group": "memory_scope_work_group", "device": "memory_scope_device"}
_ORDERS = {
    "relaxed": ("__ATOMIC_RELAXED", "__ATOMIC_RELAXED"),
    "acquire": ("__ATOMIC_ACQUIRE", "__ATOMIC_RELEASE"),
    "seq_cst": ("__ATOMIC_SEQ_CST", "__ATOMIC_SEQ_CST"),
}


def members() -> Iterator[Member]:
    for space, updates in (("global", _GLOBAL_UPDATES), ("shared", _SHARED_UPDATES)):
        for operation, types in updates.items():
            call = f"__atomic_fetch_{operation}({{}}, a[t], __ATOMIC_RELAXED)"
            for element in types.split():
                yield _update(f"{space}_{operation}", space, element, call, OFFLOAD)
    for scope, constant in _SCOPES.items():
        call = f"__scoped_atomic_fetch_add({{}}, a[t], __ATOMIC_RELAXED, {constant})"
        for element in ("u32", "f32"):
            yield _update(f"{scope}_add", "global", element, call, OFFLOAD)
        yield _fence(scope, f"__scoped_atomic_thread_fence(__ATOMIC_ACQ_REL, {constant})")
    yield _fence("system", "__atomic_thread_fence(__ATOMIC_SEQ_CST)")
    yield from map(_load_and_store, _ORDERS)
    yield from map(_exchange, ("u8", "u32", "u64"))
    yield from _in_opencl()


def _update(name: str, space: str, element: str, call: str, languages: tuple[str, ...]) -> Member:
    """`call` has a place for the address."""
    body = f"{call.format('&out[t % 4]')};"
    if space == "shared":
        body = f"""
            SHARED {element} totals[64];
            totals[t] = out[t];
            BARRIER;
            {call.format("&totals[t % 4]")};
            BARRIER;
            out[t] = totals[t];
        """
    return Member(f"{name}_{element}", buffers(element, a=element), body, languages=languages)


def _fence(scope: str, call: str) -> Member:
    body = f"out[t] = a[t];\n{call};\nout[t + 64] = a[t + 64];"
    return Member(f"fence_{scope}", buffers("u32", a="u32"), body, languages=OFFLOAD)


def _load_and_store(order: str) -> Member:
    load, store = _ORDERS[order]
    body = f"__atomic_store_n(&out[t], __atomic_load_n(&a[t], {load}), {store});"
    return Member(f"move_{order}", buffers("u32", a="u32"), body, languages=OFFLOAD)


def _exchange(element: str) -> Member:
    body = f"""
        {element} expected = a[t];
        __atomic_compare_exchange_n(
          &out[t], &expected, t, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
        out[t + 64] = __atomic_exchange_n(&out[t + 128], expected, __ATOMIC_RELAXED);
    """
    return Member(f"exchange_{element}", buffers(element, a=element), body, languages=OFFLOAD)


def _in_opencl() -> Iterator[Member]:
    for space, qualifier in (("global", "global"), ("shared", "local")):
        for operation, element, atomic in (("add", "u32", "uint"), ("max", "i32", "int")):
            for scope, constant in _OPENCL_SCOPES.items():
                at = f"(volatile {qualifier} atomic_{atomic} *){{}}"
                how = f"memory_order_relaxed, {constant}"
                call = f"atomic_fetch_{operation}_explicit({at}, a[t], {how})"
                yield _update(f"{space}_{scope}_{operation}", space, element, call, OPENCL)
        call = "__atomic_fetch_add({}, a[t], __ATOMIC_ACQ_REL)"
        yield _update(f"{space}_builtin_add", space, "u32", call, OPENCL)
