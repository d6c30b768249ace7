"""The rows of a sparse matrix, cut into chunks of one length.

A row is then summed by a few whole-array gathers, which XLA fuses into one loop. Only the chunks
of long rows need a scatter, and a hub costs no more than as many edges anywhere else.
"""

from dataclasses import dataclass, field

import jax
import numpy as np


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Chunks:
    """Chunk r opens row r. The chunks after the first `num_rows` continue `overflow_rows`."""

    columns: jax.Array  # [length, chunks]
    slots: jax.Array  # [length, chunks]: where each value is kept; padding is one past the last
    overflow_rows: jax.Array  # [chunks - num_rows], sorted
    num_rows: int = field(metadata={"static": True})


def make_chunks(
    rows: np.ndarray, columns: np.ndarray, slots: np.ndarray, shape: tuple[int, int]
) -> Chunks:
    """Lay out the matrix that holds value number `slots[k]` at `rows[k], columns[k]`."""
    num_rows, num_columns = shape
    length = 8 if len(rows) > 6 * num_rows else 4
    order = np.argsort(rows.astype(np.int64) * num_columns + columns)
    rows, columns, slots = rows[order], columns[order], slots[order]

    counts = np.bincount(rows, minlength=num_rows)
    extra = np.maximum(counts - 1, 0) // length
    overflow_rows = np.repeat(np.arange(num_rows), extra)
    nth, place = np.divmod(np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows], length)
    chunk = np.where(nth == 0, rows, num_rows + (np.cumsum(extra) - extra)[rows] + nth - 1)

    # Padding points at the diagonal, so that a NaN in one graph cannot reach another.
    diagonal = np.concatenate([np.arange(num_rows), overflow_rows]).clip(max=num_columns - 1)
    padded_columns = np.tile(diagonal, (length, 1))
    padded_slots = np.full_like(padded_columns, slots.max(initial=-1) + 1)
    padded_columns[place, chunk], padded_slots[place, chunk] = columns, slots
    return Chunks(indices(padded_columns), indices(padded_slots), indices(overflow_rows), num_rows)


def indices(values: np.ndarray) -> jax.Array:
    return jax.device_put(values.astype(np.int32))
