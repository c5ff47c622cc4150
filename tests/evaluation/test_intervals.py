import numpy as np
import pytest

from drive.evaluation.intervals import count_interval, mean_interval, share_interval, t_quantile


@pytest.mark.parametrize(
    ("degrees", "tabled"), [(1, 12.706), (6, 2.447), (13, 2.160), (120, 1.980)]
)
def test_quantiles_match_the_tables(degrees, tabled):
    assert t_quantile(degrees) == pytest.approx(tabled, abs=0.002)


def test_with_one_agent_a_scene_the_mean_has_students_interval():
    assert mean_interval(np.arange(1.0, 6), np.ones(5)) == pytest.approx((1.037, 4.963), abs=1e-3)


def test_one_scene_gives_no_interval():
    for interval in (mean_interval, share_interval, count_interval):
        assert interval(np.array([3.0]), np.array([9.0])) is None


def test_seeing_no_failure_does_not_prove_that_there_are_none():
    sizes = np.full(200, 5.0)
    assert share_interval(sizes, sizes) == (pytest.approx(0.9961, abs=1e-4), 1)
    assert count_interval(0 * sizes, sizes) == (0, pytest.approx(0.0039, abs=1e-4))


def test_intervals_cover_the_truth_although_agents_fail_together():
    generator = np.random.default_rng(0)
    covered = np.zeros(3)
    for _ in range(400):
        sizes = generator.integers(5, 40, 50).astype(float)
        hits = generator.binomial(sizes.astype(int), generator.beta(1.6, 0.4, 50)).astype(float)
        events = generator.poisson(sizes * generator.gamma(1, 0.3, 50)).astype(float)
        share = hits.sum() / sizes.sum()
        naive = 1.96 * np.sqrt(share * (1 - share) / sizes.sum())
        (low, high), (least, most) = share_interval(hits, sizes), count_interval(events, sizes)
        covered += low <= 0.8 <= high, least <= 0.3 <= most, abs(share - 0.8) <= naive
    shares, rates, as_if_independent = covered / 400
    assert 0.91 < shares < 0.99
    assert 0.91 < rates < 0.99
    assert as_if_independent < 0.65
