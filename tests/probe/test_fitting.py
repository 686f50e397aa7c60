import pytest

from kernfit.probe.aspects import caches, lines, registers
from kernfit.probe.aspects.pools import Counted, consistent_pools
from kernfit.probe.curves import Curves
from kernfit.probe.fitting import first_step, ladder, roundest
from kernfit.probe.records import Sample


def curves(sweep, points):
    return Curves((Sample(sweep, 0, x, y) for x, y in points), summarised=True)


@pytest.mark.parametrize(
    ("times", "before"),
    [
        ([10, 10, 10, 20, 20, 20], 3),
        ([10, 10, 10, 10, 10, 20], 5),
        ([10, 30, 10, 10, 20, 20], 4),  # an outlier does not end the search
        ([10, 10, 30, 10, 10, 10], None),
        ([10, 10, 10, 10, 10, 5], None),  # a drop
        ([10, 10, 10, 10.5, 10.5, 10.5], None),
        ([10, 10.5, 11, 11.5, 12, 12.5, 13, 13.5, 14, 14.5, 17], None),  # it was climbing already
    ],
)
def test_the_first_step(times, before):
    step = first_step(curves("lanes", enumerate(times, 1)).get("lanes"), 0.15)
    assert (step and step.before) == before


@pytest.mark.parametrize(
    "damage", [{24: 1e-12}, {24: 1e-12, 25: 1e-12}, {1 << 50: 9.0}], ids=["one", "two", "far"]
)
def test_a_damaged_point_gives_no_register_count(damage):
    points = dict.fromkeys(range(10, 24), 1.0) | damage
    samples = [Sample("registers", 4, x, y) for x, y in points.items()]
    found = registers.infer(Curves(samples, summarised=True), None)
    assert found["registers_per_lane"].value is None


@pytest.mark.parametrize("steepness", [1, 3, 17, 1000])
def test_a_cache_is_reported_once_where_its_ramp_starts(steepness):
    size = 48 << 10
    points = [
        (x, 20 + 80 * min(max(steepness * (1 - size / x), 0), 1)) for x in ladder(256, 1 << 23, 8)
    ]
    found = caches.infer("buffer", curves("buffer_chase", points), None)
    assert found["buffer_cache_bytes"].value == [size]
    assert found["buffer_latency_ns"].value == pytest.approx([20, 100], rel=0.01)


def test_a_line_that_arrives_in_halves_is_one_line():
    """As measured on a Zen 3 core, whose line is 64 B."""
    times = zip(ladder(4, 512), [4.09, 4.11, 4.08, 4.55, 6.98, 7.92, 7.31, 6.15], strict=True)
    assert lines.infer_buffer(curves("buffer_pairs", times), None)["cache_line_bytes"].value == 64


def test_a_level_curve_with_outliers_has_no_cache():
    points = [(x, 90 if i % 9 == 0 else 20) for i, x in enumerate(ladder(256, 1 << 22, 4), 7)]
    assert points[-1][1] == 90
    assert (
        caches.infer("buffer", curves("buffer_chase", points), None)["buffer_cache_bytes"].value
        is None
    )


def test_a_point_needs_several_rounds_and_a_count_must_repeat():
    timed = Curves(Sample("lanes", 0, x, ns) for x, ns in [(1, 9), (1, 5), (1, 7), (2, 5), (2, 5)])
    assert timed.get("lanes").points == [(1, 5)]
    counts = [(1, 8), (1, 3), (1, 8), (2, 8), (2, 3), (2, 3)]
    counted = Curves(Sample("by_size", 0, x, 1, count=count) for x, count in counts)
    assert counted.get("by_size").points == [(1, 8)]


def test_pools():
    counts = [
        Counted(amount, groups, 1, True) for amount, groups in [(32, 3), (33, 2), (48, 2), (49, 1)]
    ]
    (pool,) = consistent_pools(counts, [16, 32], [0])
    assert (pool.granule, pool.least, pool.most) == (16, 96, 112)
    assert consistent_pools([*counts, Counted(60, 3, 1, True)], [1, 16, 32], [0]) == []


def test_round_numbers():
    assert [roundest(*ends) for ends in [(127e3, 135e3), (47e3, 50e3), (5, 5)]] == [
        131072,
        49152,
        5,
    ]
    assert ladder(4, 20, 2) == [4, 6, 8, 12, 16]
