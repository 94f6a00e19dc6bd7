"""Loops that invite unrolling, and control flow on which threads part ways."""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import OFFLOAD, Member, buffers

# The element, and how many of them each turn loads.
_SUMS = (("f32", 1), ("f32x4", 2), ("f16x2", 2), ("f64", 3), ("u8x4", 2))
_FIXED_COUNTS = (12, 48)
_BRANCHES = {
    "search": """
        u32 k = 0;
        while (k < n % 64 && a[k] != a[t + 64]) k++;
        out[t] = k;
    """,
    "triangle": """
        u32 sum = 0;
        for (u32 row = 0; row < t % 8; row++) {
          for (u32 k = 0; k <= row; k++) {
            if (a[k] == n) break;
            if (a[k] & 1) continue;
            sum += a[row * 8 + k];
          }
        }
        out[t] = sum;
    """,
    "dispatch": """
        u32 x = a[t];
        for (u32 k = 0; k < n % 8; k++) {
          switch (a[t + k] % 8) {
            case 0: x += k; break;
            case 1: x *= 3;
            case 2: x ^= n; break;
            case 3: out[t] = x; return;
            case 4: x >>= 2; continue;
            case 6: x = a[x % 64]; break;
          }
          x++;
        }
        out[t] = ~x;
    """,
    "tree": """
        SHARED u32 partial[64];
        partial[t] = a[t] + n;
        for (u32 step = 32; step; step /= 2) {
          BARRIER;
          if (t < step) partial[t] += partial[t + step];
        }
        BARRIER;
        out[t] = partial[0];
    """,
}


def members() -> Iterator[Member]:
    yield from (_sum(*shape) for shape in _SUMS)
    yield from map(_polynomial, _FIXED_COUNTS)
    yield _stream()
    yield _gather()
    for name, body in _BRANCHES.items():
        yield Member(f"branch_{name}", f"{buffers('u32', a='u32')}, u32 n", body)


def _sum(element: str, loads: int) -> Member:
    """Its count is not known, and each unrolled turn keeps more loads in flight."""
    product = " * ".join(f"a[(k * {loads} + {n}) * 64 + (i32)t]" for n in range(loads))
    body = f"""
        {element} sum = 0;
        for (i32 k = 0; k < n; k++) sum += {product};
        out[t] = sum;
    """
    return Member(f"sum_{loads}_{element}", f"{buffers(element, a=element)}, u16 n", body)


def _polynomial(count: int) -> Member:
    body = f"""
        f32 x = a[t], value = 0;
        for (u32 k = 0; k < {count}; k++) value = value * x + terms[k * 64 + t];
        out[t] = value;
    """
    return Member(f"polynomial_{count}", buffers("f32", a="f32", terms="f32"), body)


def _gather() -> Member:
    """AMDGPU unrolls further where a loop reads shared memory."""
    body = """
        SHARED u32 staged[256];
        for (u32 k = t; k < 256; k += 64) staged[k] = a[k];
        BARRIER;
        u32 *own = staged + t;
        u32 sum = 0;
        for (i32 k = 0; k < n; k++) sum += own[k * k] * a[k * 64 + (i32)t];
        out[t] = sum;
    """
    return Member("gather", f"{buffers('u32', a='u32')}, i32 n", body, languages=OFFLOAD)


def _stream() -> Member:
    parameters = "GLOBAL f32 *__restrict out, GLOBAL const f32 *__restrict a, u16 n"
    return Member("stream", parameters, "for (u64 k = t; k < n; k += 64) out[k] += 2 * a[k];")
