"""Parts of C++ that a GPU has no direct support for, so that a back end has to make do."""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import OFFLOAD, Member, buffers

_DEVICE = "__device__ __attribute__((noinline))"
# By name: what stands before the kernel, and the statements that set `r` from `x` and `y`.
_KERNELS = {
    "bit_fields": (
        "struct bit_fields_of { i32 low : 5; u32 middle : 19; i64 high : 37; };",
        """
        bit_fields_of fields = {(i32)(x % 32) - 16, y, (i32)x};
        fields.middle += x;
        r = fields.low + fields.middle + (fields.high >> 7);
        """,
    ),
    "recursion": (
        """
        CALLED u32 recursion_of(u32 x, u32 n) {
          return n ? recursion_of(x + n, n - 1) * x + 1 : x;
        }
        """,
        "r = recursion_of(x, y % 4);",
    ),
    "variadic": (
        """
        CALLED u32 variadic_sum(u32 count, ...) {
          __builtin_va_list rest;
          __builtin_va_start(rest, count);
          u32 sum = __builtin_va_arg(rest, u32);
          while (count--) sum += __builtin_va_arg(rest, u64) >> 1;
          __builtin_va_end(rest);
          return sum;
        }
        """,
        "r = variadic_sum(2, x, (u64)y, (u64)x);",
    ),
    "virtual_call": (
        f"""
        struct virtual_call_sum {{
          {_DEVICE} virtual u32 of(u32 x, u32 y) const {{ return x + y; }}
        }};
        struct virtual_call_product : virtual_call_sum {{
          {_DEVICE} u32 of(u32 x, u32 y) const override {{ return x * y; }}
        }};
        """,
        """
        virtual_call_sum sum;
        virtual_call_product product;
        const virtual_call_sum *chosen = t % 2 ? &product : &sum;
        r = chosen->of(x, y);
        """,
    ),
    "destructor": (
        f"""
        struct destructor_guard {{
          u32 *total, step;
          {_DEVICE} ~destructor_guard() {{ *total = *total * 3 + step; }}
        }};
        """,
        """
        r = x;
        for (u32 k = 0; k < 2; k++) {
          destructor_guard guard{&r, y};
          if (t % 2) break;
        }
        """,
    ),
    "wide_division": ("", "r = ((u128)x << 90 | y) / ((u128)y << 40 | 1) >> 20;"),
    "cold_trap": (
        "CALLED __attribute__((noreturn)) void cold_trap_stop() { __builtin_trap(); }",
        """
        SHARED u32 staged[64];
        if (x == y) cold_trap_stop();
        staged[t] = x;
        BARRIER;
        r = staged[t ^ 1];
        """,
    ),
    # With a table at file scope, NVPTX would emit the strings in another order on every run.
    "string_table": (
        "",
        """
        const char *const table[] = {"ab", "cd", "ef", "gh"};
        r = x + table[y % 4][t % 2];
        """,
    ),
    "shared_in_calls": (
        f"""
        template <u32 by> {_DEVICE} u32 shared_in_calls_stage(u32 x, u32 t) {{
          SHARED u32 staged[1024];
          staged[16 * t] = x;
          BARRIER;
          return staged[16 * (t ^ by)];
        }}
        """,
        "r = shared_in_calls_stage<3>(shared_in_calls_stage<2>(x, t), t);",
    ),
    "irreducible": (
        "",
        """
        u32 k = y % 4;
        r = x;
        if (t % 2) goto second;
        first: r *= 3;
        second: r += y;
        if (k--) goto first;
        """,
    ),
}


def members() -> Iterator[Member]:
    for name, (before, statements) in _KERNELS.items():
        body = f"u32 x = a[t], y = b[t], r;\n{statements.strip()}\nout[t] = r;"
        yield Member(name, buffers("u32", a="u32", b="u32"), body, before, languages=OFFLOAD)
