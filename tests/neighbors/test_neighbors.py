import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import NearestNeighbors

from kinfold import KNeighborsRegressor
from kinfold.neighbors._brute import BruteForce
from kinfold.neighbors._kd_tree import KDTree

ALGORITHMS = ["auto", "brute", "kd_tree", "ball_tree"]


def fitted(points, k, **settings):
    return KNeighborsRegressor(k, **settings).fit(points, np.zeros(points.shape[0]))


def awkward_points(kind, rng, n=300):
    points = rng.normal(size=(n, rng.integers(1, 20)))
    if kind == "lattice":
        return rng.integers(0, 3, points.shape) * 0.1
    if kind == "far clusters":  # float32 cannot tell the rows of a cluster apart
        return points + rng.integers(0, 2, (n, 1)) * 1.7e9
    if kind == "outlier":
        points[3] = 1e12
    if kind == "sorted":
        return np.sort(points, axis=0)[::-1]
    return points


@pytest.mark.sweep(24)
@pytest.mark.parametrize("kind", ["normal", "lattice", "far clusters", "outlier", "sorted"])
@pytest.mark.parametrize("p", [1, 2, 3, 1.5, 2.7, np.inf])
@pytest.mark.usefixtures("plain_and_kernels")
def test_every_algorithm_finds_the_naive_neighbours(kind, p):
    rng = np.random.default_rng(len(kind))
    points = awkward_points(kind, rng)
    points, queries = points[40:][::-1], points[:40]
    points[0] = queries[3]
    for k in (1, 7, 100, len(points)):
        distances, rows = naive.neighbours(points, queries, k, p=p)
        found = [fitted(points, k, p=p, algorithm=a).kneighbors(queries) for a in ALGORITHMS]
        assert_array_equal(found[0][1], rows)
        assert_allclose(found[0][0], distances, rtol=2e-10)
        for other in found[1:]:
            assert_array_equal(other, found[0])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1e30, 1e200])
@pytest.mark.usefixtures("plain_and_kernels")
def test_units_do_not_matter(algorithm, scale):
    points = np.random.default_rng(0).normal(size=(200, 4))
    distances, rows = naive.neighbours(points, points[:20], 6)
    found = fitted(points * scale, 6, algorithm=algorithm).kneighbors(points[:20] * scale)
    assert_array_equal(found[1], rows)
    assert_allclose(found[0] / scale, distances, rtol=1e-12)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "shape", [(6000, 40), (4097, 2), pytest.param((70_000, 3), marks=pytest.mark.slow)]
)
def test_tables_larger_than_a_cache_block_or_a_level_of_the_tree(algorithm, shape):
    points = np.random.default_rng(0).normal(size=shape)
    _, rows = naive.neighbours(points, points[:9] + 0.5, 30)
    assert_array_equal(
        fitted(points, 30, algorithm=algorithm).kneighbors(points[:9] + 0.5)[1], rows
    )


@pytest.mark.parametrize("algorithm", [BruteForce, KDTree])
@pytest.mark.parametrize("p", [1.0, 2.0])
@pytest.mark.parametrize("n_features", [1, 3, 40, 300])
def test_float32_floors_never_pass_a_true_distance(algorithm, p, n_features):
    rng = np.random.default_rng(n_features)
    for apart in np.logspace(0, 6, 19):  # the further apart, the more the sums cancel
        centres = apart * rng.normal(size=(4, n_features))
        points = rng.choice(centres, 300) + rng.normal(size=(300, n_features))
        true = cdist(points[:50], points, "minkowski", p=p)
        for depth in (5, 40):
            rows, floors = algorithm(points, p).shortlist(points[:50], depth)
            remaining = true.copy()
            for place in range(depth):
                assert (floors[:, place] <= remaining.min(axis=1)).all()
                remaining[np.arange(50), rows[:, place]] = np.inf
            assert (np.isinf(remaining).sum(axis=1) == depth).all()


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("k", [3, 70, 5000])
def test_brute_force_carries_tied_rows_from_one_stripe_to_the_next(p, k):
    points = np.random.default_rng(k).integers(0, 12, (40_000, 3)) * 0.1
    found = fitted(points, k, p=p, algorithm="brute").kneighbors(points[:7])
    assert_array_equal(found[1], naive.neighbours(points, points[:7], k, p=p)[1])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.usefixtures("plain_and_kernels")
def test_cosine_ties_parallel_rows_and_puts_zero_rows_at_one(algorithm):
    points = np.array([[0, 0], [3, 9], [0.1, 0.3], [1, 0], [-1, -3]])
    model = fitted(points, 5, metric="cosine", algorithm=algorithm)
    distances, rows = model.kneighbors([[0.7, 2.1], [0, 0]])
    assert rows.tolist() == [[1, 2, 3, 0, 4], [0, 1, 2, 3, 4]]
    assert_allclose(distances, [[0, 0, 1 - 0.1**0.5, 1, 2], [1] * 5], rtol=1e-12)


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("cosine", None),
        ("canberra", None),
        ("correlation", None),
        ("sqeuclidean", None),
        ("l1", None),
        ("seuclidean", {"V": [1.0, 2, 3, 4]}),
        ("mahalanobis", {"VI": np.diag([1.0, 2, 3, 4])}),
        ("minkowski", {"w": np.array([1.0, 2, 3, 4])}),
        ("nan_euclidean", None),
        (lambda a, b: np.abs(a - b).sum() ** 0.5, None),
    ],
)
@pytest.mark.usefixtures("plain_and_kernels")
def test_other_metrics_match_scikit_learn(metric, params):
    points = np.random.default_rng(0).normal(size=(70, 4))
    if metric == "nan_euclidean":
        points[::7, 1] = np.nan
    theirs = NearestNeighbors(n_neighbors=6, metric=metric, metric_params=params, algorithm="brute")
    distances, rows = theirs.fit(points[10:]).kneighbors(points[:10])
    found = fitted(points[10:], 6, metric=metric, metric_params=params).kneighbors(points[:10])
    assert_array_equal(found[1], rows)
    assert_allclose(found[0], distances, rtol=1e-9)


def test_metric_objects_and_powers_below_one():
    points = np.random.default_rng(0).normal(size=(50, 3))
    found = fitted(points, 4, metric=DistanceMetric.get_metric("manhattan")).kneighbors(points)
    assert_array_equal(found[1], naive.neighbours(points, points, 4, p=1)[1])
    found = fitted(points, 4, p=0.5).kneighbors(points)
    assert_array_equal(found[1], naive.neighbours(points, points, 4, p=0.5)[1])


@pytest.mark.parametrize("width", [20, 400])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.usefixtures("plain_and_kernels")
def test_sparse_input_gives_the_dense_answer(width, metric):
    points = sparse.random(80, width, density=0.3, random_state=0, format="csr") * 1e3
    expected = fitted(points.toarray(), 5, metric=metric).kneighbors(points[:9].toarray())
    distances, rows = fitted(points, 5, metric=metric).kneighbors(points[:9])
    assert_array_equal(rows, expected[1])
    assert_allclose(distances, expected[0], rtol=1e-9)
    assert not distances[:, 0].any()


@pytest.mark.usefixtures("plain_and_kernels")
def test_precomputed_distances_dense_and_sparse():
    points = np.random.default_rng(0).normal(size=(40, 2))
    _, rows = naive.neighbours(points, points, 3)
    graph = NearestNeighbors().fit(points).kneighbors_graph(points, 5, mode="distance")
    for matrix in (cdist(points, points), graph):
        assert_array_equal(fitted(matrix, 3, metric="precomputed").kneighbors(matrix)[1], rows)
    with pytest.raises(ValueError, match="too few rows are at a finite distance"):
        fitted(graph, 6, metric="precomputed").predict(graph)


@pytest.mark.usefixtures("plain_and_kernels")
def test_a_row_is_not_its_own_neighbour_but_its_duplicate_is():
    model = fitted(np.array([[0.0], [0], [0], [5]]), 2)
    assert model.kneighbors(return_distance=False).tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]
    assert model.kneighbors_graph(mode="distance").toarray()[3].tolist() == [5, 5, 0, 0]


def test_the_trees_order_is_the_same_on_any_number_of_threads():
    """Scores are added up in this order."""
    points = (np.arange(280_000) ** 2 % 1009).reshape(-1, 4) - 500.0
    one, two, seven = (KDTree(points, 2.0, threads).arrange(None).tolist() for threads in (1, 2, 7))
    assert one == two == seven
    assert sorted(one) == list(range(len(points)))
