"""The scan's innermost steps, as Numba intrinsics that emit LLVM vector instructions.

Only the table look-up names a processor's instruction. The rest is integer arithmetic, or float
arithmetic in a fixed order, so every processor gets the same bits. Each intrinsic has a NumPy
version above it, which defines what it computes and runs under `NUMBA_DISABLE_JIT`.
"""

from collections.abc import Callable

import numpy as np
from llvmlite import ir
from llvmlite.ir import Value
from numba import types
from numba.core.cgutils import raw_memcpy, unpack_tuple
from numba.core.cpu import CPUContext
from numba.core.types import Type
from numba.core.typing import Signature

from niceness.base.jit import intrinsic
from niceness.data.memory import allocate_aligned
from niceness.engine.vector_builder import F32, I8, I16, I32, I64, VectorBuilder, unpack_arguments

BLOCK = 16  # rows, which is how many a 16-byte register looks up at once
STEP = 64  # bytes of heads that one iteration of the loop takes
PANEL = 64  # rows of a matrix that are multiplied side by side
TILE = 4  # queries that a panel is multiplied by at once

# The feature that each byte shuffle needs, its width in bytes, and its name, widest first.
SHUFFLES = (
    ("+avx512bw", 64, "llvm.x86.avx512.pshuf.b.512"),
    ("+avx2", 32, "llvm.x86.avx2.pshuf.b"),
    ("+ssse3", 16, "llvm.x86.ssse3.pshuf.b.128"),
    ("+neon", 16, "llvm.aarch64.neon.tbl1.v16i8"),
)

# What an intrinsic returns to Numba: its signature, and the function that emits its instructions.
Definition = tuple[Signature, Callable[..., Value]]


def widest_shuffle(triple: str, features: str) -> tuple[int, str] | None:
    """Return the width and name of the best byte shuffle of an LLVM target, if it has any."""
    # Every 64-bit Arm has NEON, though macOS lists no features.
    present = ["+neon"] if triple.startswith(("aarch64", "arm64")) else features.split(",")
    return next(((width, name) for needed, width, name in SHUFFLES if needed in present), None)


class _ScanBuilder(VectorBuilder):
    """The vector instructions of the table look-up."""

    def __init__(self, context: CPUContext, builder: ir.IRBuilder) -> None:
        super().__init__(builder)
        triple, _, features = context.codegen().magic_tuple()
        self.instruction = widest_shuffle(triple, features)

    def fold(self, vector: Value, count: int) -> Value:
        """Add the vector's two halves, again and again, until `count` lanes are left."""
        add = self.builder.fadd if vector.type.element == F32 else self.builder.add
        while (half := vector.type.count // 2) >= count:
            vector = add(*(self.shuffle(range(at, at + half), vector) for at in (0, half)))
        return vector

    def add_to(self, accumulator: Value, vector: Value) -> None:
        self.builder.store(self.builder.add(self.builder.load(accumulator), vector), accumulator)

    def look_up(self, tables: Value, nibbles: Value) -> Value:
        """Look up each run of 16 nibbles in its own 16 bytes from the pointer `tables` on."""
        builder, found = self.builder, nibbles
        if self.instruction is None:
            for lane in range(nibbles.type.count):
                nibble = builder.zext(builder.extract_element(nibbles, I32(lane)), I64)
                entry = builder.load(builder.gep(tables, [builder.add(nibble, I64(lane & -16))]))
                found = builder.insert_element(found, entry, I32(lane))
            return found
        width, name = self.instruction
        return self.call(name, nibbles.type, self.load(tables, I8, width), nibbles)

    def head_sums(self, block: Value, size: Value, tables: Value, ahead: Value) -> Value:
        """Sum each row's table entries over `size` bytes of a block, and prefetch `ahead`."""
        builder, width = self.builder, self.instruction[0] if self.instruction else BLOCK
        pairs, odds = (self.accumulator(I16, width // 2) for _ in range(2))
        with self.loop(size, STEP) as (start, _):
            self.prefetch(builder.gep(ahead, [start]))
            for part in range(0, STEP, width):
                offset = builder.add(start, I64(part))
                codes = self.load(builder.gep(block, [offset]), I8, width)
                lows = builder.and_(codes, self.splat(I8(15), width))
                highs = builder.lshr(codes, self.splat(I8(4), width))
                lows = self.look_up(self.address(tables, offset), lows)
                highs = self.look_up(self.address(tables, offset, size), highs)
                # Table entries are at most 127, so the sum of two fits in a byte.
                # Two rows share a 16-bit lane. The odd one is also summed alone, to separate them.
                both = builder.bitcast(builder.add(lows, highs), ir.VectorType(I16, width // 2))
                self.add_to(pairs, both)
                self.add_to(odds, builder.lshr(both, self.splat(I16(8), width // 2)))
        pair, odd = (self.fold(builder.load(total), 8) for total in (pairs, odds))
        even = builder.sub(pair, builder.shl(odd, self.splat(I16(8), 8)))
        sums = self.shuffle([row // 2 + row % 2 * 8 for row in range(BLOCK)], even, odd)
        return builder.uitofp(sums, ir.VectorType(F32, BLOCK))

    def load_bfloat16(self, pointer: Value) -> Value:
        """Load 16 floats that are stored as their 16 low bytes and then their 16 high ones."""
        lanes = [at for row in range(BLOCK) for at in (row, BLOCK + row)]
        halves = self.shuffle(lanes, self.load(pointer, I8, 2 * BLOCK))
        halves = self.builder.bitcast(halves, ir.VectorType(I16, BLOCK))
        words = self.builder.zext(halves, ir.VectorType(I32, BLOCK))
        words = self.builder.shl(words, self.splat(I32(16), BLOCK))
        return self.builder.bitcast(words, ir.VectorType(F32, BLOCK))


def _define(signature: Signature, emit: Callable[..., Value]) -> Definition:
    """Adapt `emit(vector_builder, *arguments)` to Numba, which passes arrays as bare structs."""

    def generate(context: CPUContext, builder: ir.IRBuilder, _: Signature, values: list) -> Value:
        arguments = unpack_arguments(context, builder, signature, values)
        return emit(_ScanBuilder(context, builder), *arguments) or context.get_dummy_value()

    return signature, generate


def _numpy_head_keys(
    blocks: np.ndarray, at: tuple, tables: np.ndarray, factors: tuple, keys: np.ndarray
) -> int:
    head, halves = blocks[at[0], :-4], blocks[at[0], -4:].astype(np.uint32)
    columns, (step, base, threshold) = np.arange(len(head))[:, None], factors
    sums = tables[0, columns, head & 15].sum(axis=0) + tables[1, columns, head >> 4].sum(axis=0)
    scales, biases = (halves[::2] << 16 | halves[1::2] << 24).view(np.float32)
    keys[:] = biases + scales * (sums.astype(np.float32) * step + base)
    return sum(1 << int(row) for row in np.flatnonzero(keys < threshold))


@intrinsic(_numpy_head_keys)
def head_keys(
    _: object, blocks: Type, at: Type, tables: Type, factors: Type, keys: Type
) -> Definition:
    """Write the `keys` of a block's heads, and return a bit mask of those below the threshold.

    `at` has the block and another to prefetch, and `factors` the step, base and threshold. A block
    ends with four bytes a row, a bfloat16 scale and bias: key = bias + scale * (sum * step + base).
    """
    pair, triple = types.UniTuple(types.int64, 2), types.UniTuple(types.float32, 3)
    return _define(types.int64(blocks, pair, tables, triple, keys), _emit_head_keys)


def _emit_head_keys(
    simd: _ScanBuilder, blocks: Value, at: Value, tables: Value, factors: Value, keys: Value
) -> Value:
    builder = simd.builder
    stride = builder.extract_value(blocks.strides, 0)
    size = builder.sub(stride, I64(4 * BLOCK))
    block, ahead = (simd.address(blocks, builder.mul(b, stride)) for b in unpack_tuple(builder, at))
    sums = simd.head_sums(block, size, tables, ahead)
    simd.prefetch(builder.gep(ahead, [size]))
    scales = simd.load_bfloat16(builder.gep(block, [size]))
    biases = simd.load_bfloat16(builder.gep(block, [builder.add(size, I64(2 * BLOCK))]))
    step, base, threshold = (simd.splat(value, BLOCK) for value in unpack_tuple(builder, factors))
    found = builder.fadd(biases, builder.fmul(scales, builder.fadd(builder.fmul(sums, step), base)))
    simd.store(found, keys.data)
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", found, threshold), I16), I64)


@intrinsic(lambda weights, bits: weights[np.unpackbits(bits, bitorder="little").view(bool)].sum())
def masked_sum(_: object, weights: Type, bits: Type) -> Definition:
    """Return the sum of the weights whose bits are set. `len(weights)` is a multiple of 64."""

    def emit(simd: _ScanBuilder, weights: Value, bits: Value) -> Value:
        builder, totals = simd.builder, [simd.accumulator(F32, 16) for _ in range(4)]
        with simd.loop(bits.nitems, 8) as (start, _):
            for part, total in enumerate(totals):
                offset = builder.add(start, I64(2 * part))
                mask = simd.load(simd.address(bits, offset), I16, 1)
                mask = builder.bitcast(mask, ir.VectorType(ir.IntType(1), 16))
                terms = simd.load(simd.address(weights, builder.shl(offset, I64(3))), F32, 16)
                terms = builder.select(mask, terms, simd.splat(F32(0), 16))
                builder.store(builder.fadd(builder.load(total), terms), total)
        a, b, c, d = map(builder.load, totals)
        total = builder.fadd(builder.fadd(a, b), builder.fadd(c, d))
        return builder.extract_element(simd.fold(total, 1), I32(0))

    return _define(types.float32(weights, bits), emit)


def to_panels(matrix: np.ndarray) -> np.ndarray:
    """Return a matrix in the shape (n_panels, n_column_pairs, PANEL, 2), padded with zeros."""
    padded = np.pad(matrix, [(0, -len(matrix) % PANEL), (0, matrix.shape[1] % 2)])
    reordered = padded.reshape(len(padded) // PANEL, PANEL, -1, 2).swapaxes(1, 2)
    panels = allocate_aligned(reordered.shape, matrix.dtype)
    panels[:] = reordered
    return panels


def _panel_products(n_queries: int) -> Callable[..., None]:
    """Return an intrinsic that multiplies a panel's int8 rows by this many int16 queries.

    Its arguments are the panel, the queries, their int32 products, and a pair: the first query,
    and the first column to write.
    """

    def in_numpy(panel: np.ndarray, queries: np.ndarray, out: np.ndarray, at: tuple) -> None:
        chosen = slice(at[0], at[0] + n_queries)
        pairs = queries[chosen].reshape(n_queries, -1, 2)
        out[chosen, at[1] : at[1] + PANEL] = np.einsum("prc,qpc->qr", panel.astype(int), pairs)

    def emit(simd: _ScanBuilder, panel: Value, queries: Value, out: Value, at: Value) -> None:
        builder, wide = simd.builder, ir.VectorType(I32, 32)
        first, first_column = unpack_tuple(builder, at)
        rows = [builder.add(first, I64(query)) for query in range(n_queries)]
        sources = [simd.row(queries, row, I16) for row in rows]
        # Several queries' sums for a whole panel fit only in AVX-512's registers.
        has_room = n_queries == 1 or (simd.instruction and simd.instruction[0] == 64)
        parts = range(PANEL // 16)
        for together in [parts] if has_room else [[part] for part in parts]:
            totals = {(q, p): simd.accumulator(I32, 16) for q in range(n_queries) for p in together}
            with simd.loop(unpack_tuple(builder, queries.shape)[1], 2) as (column, _):
                for (query, part), total in totals.items():
                    pair = simd.load(builder.gep(sources[query], [column]), I32, 1)
                    pairs = simd.splat(builder.extract_element(pair, I32(0)), 16)
                    pairs = builder.sext(builder.bitcast(pairs, ir.VectorType(I16, 32)), wide)
                    start = simd.address(panel, builder.mul(column, I64(PANEL)), I64(32 * part))
                    values = builder.sext(simd.load(start, I8, 32), wide)
                    terms = builder.mul(values, pairs)
                    # LLVM turns this sum of adjacent products into one instruction, as pmaddwd.
                    evens, odds = (simd.shuffle(range(lane, 32, 2), terms) for lane in (0, 1))
                    simd.add_to(total, builder.add(evens, odds))
            for (query, part), total in totals.items():
                place = builder.add(first_column, I64(16 * part))
                simd.store(
                    builder.load(total), builder.gep(simd.row(out, rows[query], I32), [place])
                )

    @intrinsic(in_numpy)
    def products(_: object, panel: Type, queries: Type, out: Type, at: Type) -> Definition:
        return _define(types.void(panel, queries, out, types.UniTuple(types.int64, 2)), emit)

    return products


one_query_products, tile_products = _panel_products(1), _panel_products(TILE)


@intrinsic(lambda data, start: int.from_bytes(data[start : start + 8], "little"))
def load_word(_: object, data: Type, start: Type) -> Definition:
    """Return the eight bytes from `start` on as an integer, however they are aligned."""

    def emit(simd: _ScanBuilder, data: Value, start: Value) -> Value:
        return simd.builder.bitcast(simd.load(simd.address(data, start), I8, 8), I64)

    return _define(types.int64(data, types.int64), emit)


def _numpy_copy_bytes(target: np.ndarray, source: np.ndarray, count: int) -> None:
    target[:count] = source[:count]


@intrinsic(_numpy_copy_bytes)
def copy_bytes(_: object, target: Type, source: Type, count: Type) -> Definition:
    """Call `memcpy`. For a few dozen bytes, a compiled loop would copy most of them singly."""

    def emit(simd: _ScanBuilder, target: Value, source: Value, count: Value) -> None:
        raw_memcpy(simd.builder, target.data, source.data, count, 1)

    return _define(types.void(target, source, types.int64), emit)


def _numpy_gather_head(block: np.ndarray, lane: int, bits: np.ndarray) -> None:
    bits[: len(block) - 4] = block[:-4, lane]


@intrinsic(_numpy_gather_head)
def gather_head(_: object, block: Type, lane: Type, bits: Type) -> Definition:
    """Copy one row's head from its block to the start of `bits`, four bytes at a time."""

    def emit(simd: _ScanBuilder, block: Value, lane: Value, bits: Value) -> None:
        builder = simd.builder
        with simd.loop(builder.sub(unpack_tuple(builder, block.shape)[0], I64(4)), 4) as (at, _):
            # The load runs past the last of the four by less than the factors' bytes.
            line = simd.load(simd.address(block, builder.mul(at, I64(BLOCK)), lane), I8, STEP)
            simd.store(simd.shuffle(range(0, STEP, BLOCK), line), simd.address(bits, at))

    return _define(types.void(block, types.int64, bits), emit)


@intrinsic(lambda data, start: None)
def prefetch(_: object, data: Type, start: Type) -> Definition:
    """Start to load the cache line that holds `data[start]`."""
    signature = types.void(data, types.int64)
    return _define(signature, lambda simd, data, start: simd.prefetch(simd.address(data, start)))
