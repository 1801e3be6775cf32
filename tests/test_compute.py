import subprocess
import sys

import numpy as np
import pytest
from helpers import covariance
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from voxshift.compute import batched, linalg, shares
from voxshift.compute.arrays import group_sums
from voxshift.compute.parallel import each, using_jobs


@given(st.integers(1, 70))
def test_packed_algebra_matches_numpy(size):
    rng = np.random.default_rng(size)
    matrices, right = np.array([covariance(size, rng) for _ in range(3)]), rng.normal(size=(3, 2, size))
    inverses, packed = np.linalg.inv(matrices), batched.pack(matrices)
    np.testing.assert_allclose(batched.unpack(packed, size), matrices, atol=1e-12)
    np.testing.assert_allclose(batched.solve(packed.copy(), right), right @ inverses, atol=1e-9)
    means, logdet = batched.gaussian_moments(packed, right[:, 0])
    np.testing.assert_allclose(means, (right @ inverses)[:, 0], atol=1e-9)
    np.testing.assert_allclose(batched.unpack(packed, size), inverses + means[:, None] * means[:, :, None], atol=1e-9)
    assert logdet == pytest.approx(np.linalg.slogdet(matrices)[1].sum())


def test_float32_is_enough_for_the_precisions_of_long_recordings(rng):
    rotation = np.linalg.qr(rng.normal(size=(200, 200)))[0]
    precision = ((rotation * (1 + 1e4 / np.arange(1, 201) ** 1.5)) @ rotation.T)[None]
    factors = rng.normal(size=(1, 1, 200))
    solved = batched.solve(batched.pack(precision).astype(np.float32), factors @ precision)
    assert np.abs(solved - factors).max() < 0.01


def test_excess_makes_a_symmetric_upper_bound(rng):
    first, second = covariance(6, rng), covariance(6, rng)
    bound = second + linalg.excess(first, second)
    np.testing.assert_allclose(bound, first + linalg.excess(second, first), atol=1e-10)
    assert min(np.linalg.eigvalsh(bound - first).min(), np.linalg.eigvalsh(bound - second).min()) > -1e-10


@given(st.lists(st.integers(0, 5), max_size=30))
def test_group_sums(groups):
    groups = np.array(groups, dtype=int)
    rows, expected = np.arange(2.0 * len(groups)).reshape(-1, 2), np.zeros((6, 2))
    np.add.at(expected, groups, rows)
    np.testing.assert_array_equal(group_sums(rows, groups, 6), expected)


def test_each_keeps_order_and_passes_errors_on():
    with using_jobs(3):
        assert list(each(lambda n: n * n, range(40))) == [n * n for n in range(40)]
        with pytest.raises(ZeroDivisionError):
            list(each(lambda n: 1 / (n - 17), range(40)))


def test_help_loads_no_numeric_library():
    code = "import sys; from voxshift.cli import main; main(['train', '--help']); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


LARGE = 10**9  # a job of this many frames takes the compiled path


@given(st.integers(1, 300), st.integers(1, 40), st.sampled_from([0, LARGE]))
def test_shares_match_the_softmax_and_its_sums(classes, frames, job):
    rng = np.random.default_rng([classes, frames])
    logs, terms = (rng.normal(-80, 6, (frames, size)).astype(np.float32) for size in (classes, 5))
    owners, exact = np.sort(rng.integers(3, size=frames)), special.softmax(logs.astype(float), axis=1)
    found, totals = shares.softmax(logs, job)
    assert isinstance(found, shares.Sparse) == bool(job)
    np.testing.assert_allclose(found.matrix, exact, atol=2e-4)
    np.testing.assert_allclose(totals, special.logsumexp(logs, axis=1), atol=3e-4)
    sums = np.zeros((3, classes, 5), np.float32)
    found.add_to(sums, terms, owners)
    np.testing.assert_allclose(sums, np.einsum("tn,tc,tw->ncw", np.eye(3)[owners], found.matrix, terms), rtol=1e-4)
    times, chosen, values = found.above(0.01)
    np.testing.assert_array_equal([chosen, times], np.nonzero(found.matrix.T > 0.01))
    np.testing.assert_array_equal(values, found.matrix[times, chosen])


@given(st.integers(50, 700), st.integers(1, 50), st.sampled_from([0, 1, 6]))
def test_the_likeliest_are_those_of_a_sort_even_with_ties(classes, count, decimals):
    logs = np.random.default_rng(classes).normal(size=(9, classes)).round(decimals).astype(np.float32)
    places = shares.likeliest(logs, count, LARGE)
    assert all(len(set(row)) == count for row in places.tolist())
    np.testing.assert_array_equal(np.sort(np.take_along_axis(logs, places, 1)), np.sort(logs)[:, -count:])


@pytest.mark.parametrize("job", [0, LARGE])
def test_a_class_that_is_chosen_twice_gets_both_shares(job):
    found = shares.among(np.array([[2, 0, 2]]), np.array([[0.25, 0.25, 0.5]], np.float32), 4, job)
    assert found.matrix.tolist() == [[0.25, 0, 0.75, 0]]
