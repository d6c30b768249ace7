"""Features for a graph that has none: where each node lies, and its degree.

Each id is hashed to random signs, which are averaged over ever wider neighbourhoods. Nodes that
lie close together end up alike. Unlike eigenvectors, this has no sign or basis to choose, so it
changes little when the graph grows a little. Stored models rely on every detail of it.
"""

import hashlib

import jraph
import numpy as np
import scipy.sparse

from gsn_jax.datasets._encoding import Block, width
from gsn_jax.datasets._limits import check_size
from gsn_jax.datasets._messages import warn

_SIGNS, _STEPS = 64, (4, 8)
_AT_ONCE = 16  # columns, to bound the memory
_SAMPLE = 64  # edges by which a graph is known again
_SAME_GRAPH = 0.75  # share of them below which it is another one


def structural_features(
    graph: jraph.GraphsTuple, ids: np.ndarray, stored: Block | None
) -> tuple[np.ndarray, Block]:
    n = len(ids)
    block: Block = stored or {"kind": "structural", "signs": _SIGNS, "steps": list(_STEPS)}
    check_size(n, width(block))
    digests = b"".join(hashlib.sha256(str(x).encode()).digest() for x in ids.tolist())
    hashes = np.frombuffer(digests, np.uint8).reshape(n, 32)
    edges = _edge_hashes(graph, hashes)
    if stored is None:
        sample = np.partition(edges, _SAMPLE)[:_SAMPLE] if len(edges) > _SAMPLE else edges
        block["edges"] = [f"{x:x}" for x in np.sort(sample).tolist()]
    else:
        _warn_of_another_graph(edges, stored)
    del edges

    features = np.empty((n, width(block)), np.float32)
    degree = np.bincount(graph.senders, minlength=n)
    features[:, -1] = np.log1p(degree)
    walk, signs = _walk(graph, n), block["signs"]
    for start in range(0, signs, _AT_ONCE):
        bits = np.unpackbits(hashes[:, start // 8 : min(start + _AT_ONCE, signs) // 8], axis=1)
        x = 2 * bits.astype(np.float32) - 1
        # Or the average, which all nodes share, would be all that is left after some steps.
        x -= np.average(x, axis=0, weights=degree + 1).astype(np.float32)
        for step in range(1, max(block["steps"]) + 1):
            x = walk @ x
            if step in block["steps"]:
                first = block["steps"].index(step) * signs + start
                features[:, first : first + x.shape[1]] = x
    for first in range(0, width(block) - 1, signs):
        part = features[:, first : first + signs]
        part /= np.sqrt(np.einsum("ij,ij->i", part, part) / signs + 1e-8)[:, None]
    return features, block


def _walk(graph: jraph.GraphsTuple, n: int) -> scipy.sparse.csr_array:
    """The mean over a node and its neighbours. Weights are left to the model."""
    ones = np.ones(len(graph.senders), np.float32)
    walk = scipy.sparse.csr_array((ones, (graph.senders, graph.receivers)), (n, n))
    walk = walk + scipy.sparse.eye_array(n, dtype=np.float32, format="csr")
    counts = np.diff(walk.indptr)
    walk.data /= np.repeat(counts.astype(np.float32), counts)
    return walk


def _edge_hashes(graph: jraph.GraphsTuple, hashes: np.ndarray) -> np.ndarray:
    node = np.ascontiguousarray(hashes[:, -8:]).view("<u8")[:, 0] | np.uint64(1)
    pairs = len(graph.senders) // 2
    return node[graph.senders[:pairs]] * node[graph.receivers[:pairs]]  # modulo 2⁶⁴


def _warn_of_another_graph(edges: np.ndarray, stored: Block) -> None:
    sample = np.array([int(x, 16) for x in stored["edges"]], np.uint64)
    if (
        len(sample)
        and (share := np.isin(sample, edges[edges <= sample.max()]).mean()) < _SAME_GRAPH
    ):
        warn(
            f"the model knows nodes only by their position in the graph it was trained on, and "
            f"about {share:.0%} of that graph's edges are in this one, under the same ids; its "
            "predictions here may mean nothing, so train on this graph"
        )
