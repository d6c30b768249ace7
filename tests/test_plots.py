import numpy as np
import pytest
from matplotlib.figure import Figure

import gsn_jax as gsn

PATH = gsn.make_graph([0, 1], [1, 2])


def test_springs_are_drawn_at_their_length_and_coloured_by_strain():
    z = np.array([[0.0, 0, 0], [1, 2, 2], [1, 2, 3]])  # three points lie in a plane
    ax = Figure().subplots()
    assert gsn.plots.spring_network(z, PATH, np.array([1.0, 3, 1, 3]), ax=ax) is ax
    springs = ax.collections[0]
    drawn = [np.linalg.norm(a - b) for a, b in springs.get_segments()]
    np.testing.assert_allclose(drawn, [3, 1, 3, 1])
    np.testing.assert_allclose(springs.get_array(), [0.5, -0.5, 0.5, -0.5])


def test_what_cannot_be_drawn_is_named():
    with pytest.raises(ValueError, match="NaN"):
        gsn.plots.spring_network(np.full((3, 2), np.nan), PATH, 1.0)
    with pytest.raises(ValueError, match="labels must be 3 class numbers"):
        gsn.plots.spring_network(np.eye(3), PATH, 1.0, labels=["a", "b", "a"])
