"""What libraries use of one vendor's targets: inline assembly, builtins and predefined macros.

A kernel for HIP and its namesake for CUDA compute the same, whatever the size of a wave.
"""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import Member, buffers

# By name and type: the statement that sets `r` from `x` and `y`, in HIP and in CUDA.
_STATEMENTS = {
    ("assembly_add", "f32"): (
        'asm("v_add_f32 %0, %1, %2" : "=v"(r) : "v"(x), "v"(y));',
        'asm("add.f32 %0, %1, %2;" : "=f"(r) : "f"(x), "f"(y));',
    ),
    ("assembly_add", "f64"): (
        'asm("v_add_f64 %0, %1, %2" : "=v"(r) : "v"(x), "v"(y));',
        'asm("add.f64 %0, %1, %2;" : "=d"(r) : "d"(x), "d"(y));',
    ),
    ("assembly_add", "f16"): (
        'asm("v_add_f16 %0, %1, %2" : "=v"(r) : "v"(x), "v"(y));',
        'u16 s; asm("add.f16 %0, %1, %2;" : "=h"(s) : "h"(BITS_AS(u16, x)), "h"(BITS_AS(u16, y)));'
        " r = BITS_AS(f16, s);",
    ),
    ("assembly_add", "f16x2"): (
        'asm("v_pk_add_f16 %0, %1, %2" : "=v"(r) : "v"(x), "v"(y));',
        'u32 s; asm("add.f16x2 %0, %1, %2;"'
        ' : "=r"(s) : "r"(BITS_AS(u32, x)), "r"(BITS_AS(u32, y))); r = BITS_AS(f16x2, s);',
    ),
    # The half is held in a register of 32 bits.
    ("assembly_halve", "f32"): (
        'u32 h; asm("v_cvt_f16_f32 %0, %1" : "=v"(h) : "v"(x)); r = BITS_AS(f16, (u16)h);',
        'u32 h; asm("{ .reg .b16 low; cvt.rn.f16.f32 low, %1; mov.b32 %0, {low, low}; }"'
        ' : "=r"(h) : "f"(x)); r = BITS_AS(f16, (u16)h);',
    ),
    ("assembly_mix", "u32"): (
        'r = x; asm volatile("v_xor_b32 %0, %1, %0\\nv_or_b32 %0, %2, %0"'
        ' : "+v"(r) : "v"(y), "n"(5) : "memory");',
        'r = x; asm volatile("xor.b32 %0, %0, %1;\\nor.b32 %0, %0, %2;"'
        ' : "+r"(r) : "r"(y), "n"(5) : "memory");',
    ),
    ("permute", "u32"): (
        "r = __builtin_amdgcn_perm(y, x, 0x07020500);",
        "r = __nvvm_prmt(x, y, 0x7250);",
    ),
    ("neighbour", "u32"): (
        "r = __builtin_amdgcn_ds_bpermute((t ^ 1) * 4, x);",
        "r = __nvvm_shfl_sync_bfly_i32(~0u, x, 1, 31);",
    ),
    ("lane", "u32"): (
        "r = x + __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)) % 32;",
        "r = x + __nvvm_read_ptx_sreg_laneid();",
    ),
    ("wave_macro", "u32"): ("r = x + t % __AMDGCN_WAVEFRONT_SIZE % 32;", None),
    ("wave_builtin", "u32"): (
        "r = x + t % __builtin_amdgcn_wavefrontsize() % 32;",
        "r = x + t % __nvvm_read_ptx_sreg_warpsize();",
    ),
}


def members() -> Iterator[Member]:
    for (name, element), statements in _STATEMENTS.items():
        parameters = buffers(element, a=element, b=element)
        for language, statement in zip(("hip", "cuda"), statements, strict=True):
            if statement:
                body = f"{element} x = a[t], y = b[t], r;\n{statement}\nout[t] = r;"
                yield Member(f"{name}_{element}", parameters, body, languages=(language,))
    yield _matrix_products()


def _matrix_products() -> Member:
    """AMDGPU keeps these accumulators in registers of their own, or in wide tuples."""
    before = """
        #if defined(__gfx90a__) || defined(__gfx942__)
        typedef f16x4 matrix_products_in;
        typedef f32x4 matrix_products_out;
        #define PRODUCT(x, y, sum) __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, sum, 0, 0, 0)
        #elif defined(__gfx1100__)
        typedef f16x16 matrix_products_in;
        typedef f32x8 matrix_products_out;
        #define PRODUCT(x, y, sum) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, sum)
        #else
        #error no matrix instruction is listed for this processor
        #endif
    """
    each = '_Pragma("unroll") for (u32 i = 0; i < 8; i++)'
    body = f"""
        matrix_products_out sums[8] = {{}};
        GLOBAL const matrix_products_in *rows = (GLOBAL const matrix_products_in *)a + t;
        for (u32 k = 0; k < n; k++, rows += 64) {{
          {each} sums[i] = PRODUCT(rows[i / 4 * 64], rows[(2 + i % 4) * 64], sums[i]);
        }}
        {each} out[8 * t + i] = sums[i][0] + sums[i][3];
    """
    parameters = f"{buffers('f32', a='f16')}, u16 n"
    return Member("matrix_products", parameters, body, before, "AT_MOST(256)", languages=("hip",))
