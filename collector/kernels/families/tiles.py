"""Kernels that keep about as many values alive as an occupancy step or a launch bound allows."""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import Member, buffers

# The element, the accumulators' rows and columns, and the launch bound, which limits registers.
_PRODUCTS = (("f32", 6, 8, 1024), ("f64", 4, 6, 256), ("f16x2", 4, 4, 256), ("f32", 10, 10, 1024))
_LIVE_VALUES = (("f32", 28), ("f32", 44), ("u64", 12))

_TRANSFORM_POINTS = (8, 32)

_UNROLL = '_Pragma("unroll")'


def members() -> Iterator[Member]:
    yield from (_outer_product(*shape) for shape in _PRODUCTS)
    yield from (_recurrence(*shape) for shape in _LIVE_VALUES)
    yield _stencil()
    yield from map(_butterflies, _TRANSFORM_POINTS)


def _outer_product(element: str, rows: int, columns: int, bound: int) -> Member:
    each = f"{_UNROLL} for (u32 i = 0; i < {rows * columns}; i++)"
    body = f"""
        {element} tile[{rows * columns}];
        {each} tile[i] = 0;
        for (u32 k = 0; k < n; k++) {{
          GLOBAL const {element} *row = a + (k * 64 + t) * {rows};
          GLOBAL const {element} *column = b + (k * 64 + t) * {columns};
          {each} tile[i] += row[i / {columns}] * column[i % {columns}];
        }}
        out += t * {rows * columns};
        {each} out[i] = tile[i];
    """
    name = f"product_{rows}_by_{columns}_{element}"
    parameters = f"{buffers(element, a=element, b=element)}, u16 n"
    return Member(name, parameters, body, attributes=f"AT_MOST({bound})")


def _recurrence(element: str, count: int) -> Member:
    """Every value feeds another on each turn, so none can be dropped or loaded again."""
    each = f"{_UNROLL} for (u32 i = 0; i < {count}; i++)"
    body = f"""
        {element} state[{count}], total = 0;
        a += t;
        {each} state[i] = a[i];
        _Pragma("nounroll") for (u32 turn = 0; turn < n; turn++) {{
          {each} state[i] = state[i] * state[(i + 5) % {count}] + 1;
        }}
        {each} total += state[i];
        out[t] = total;
    """
    return Member(f"recurrence_{count}_{element}", f"{buffers(element, a=element)}, u16 n", body)


def _butterflies(points: int) -> Member:
    """As in a Fourier transform. Its pairs tempt a vectoriser, and then have to be moved."""
    each = f"{_UNROLL} for (u32 i = 0; i < {points}; i++)"
    body = f"""
        f32 re[{points}], im[{points}];
        {each} re[i] = a[(i * 64 + t) * 2], im[i] = a[(i * 64 + t) * 2 + 1];
        {_UNROLL} for (u32 span = 1; span < {points}; span *= 2) {{
          {each} {{
            if (i & span) continue;
            f32 c = turns[(span + i % span) * 2], s = turns[(span + i % span) * 2 + 1];
            f32 x = re[i + span] * c - im[i + span] * s, y = re[i + span] * s + im[i + span] * c;
            re[i + span] = re[i] - x, im[i + span] = im[i] - y;
            re[i] += x, im[i] += y;
          }}
        }}
        {each} out[(i * 64 + t) * 2] = re[i], out[(i * 64 + t) * 2 + 1] = im[i];
    """
    parameters = buffers("f32", a="f32", turns="f32")
    return Member(f"butterflies_{points}", parameters, body, attributes="AT_MOST(256)")


def _stencil() -> Member:
    body = f"""
        SHARED f32 rows[5][68];
        {_UNROLL} for (u32 y = 0; y < 5; y++) {{
          rows[y][t] = a[y * 68 + t];
          if (t < 4) rows[y][t + 64] = a[y * 68 + t + 64];
        }}
        BARRIER;
        f32 sum = 0;
        for (u32 y = 0; y < 5; y++) {{
          for (u32 x = 0; x < 5; x++) sum += weights[y * 5 + x] * rows[y][t + x];
        }}
        out[t] = sum;
    """
    return Member("stencil", buffers("f32", a="f32", weights="f32"), body)
