"""The advice that ends an inconclusive verdict."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from sayso.stats.advice import what_would_settle
from sayso.stats.estimate import Estimate
from sayso.stats.results import Supply

VALUE = 0.2


def advice(factor, requests=0.0, pairs=0.0, units=1.0, used_pairs=50, subsampling=0.0):
    """For 100 units, from data with 200 requests and 100 pairs, whose variance must shrink by `factor`."""
    shares = np.array([requests + units, pairs + units, units])
    rough = Estimate(VALUE, shares**0.5, np.arange(3), 30)
    scale = VALUE * factor**0.5 / 1.3 / rough.half_width()
    estimate = Estimate(VALUE, rough.deviations * scale, rough.axes, 30, subsampling * scale**2)
    table = pd.DataFrame({"role": "main", "request": np.arange(100) // 2, "pair": np.arange(100) % used_pairs})
    supply = Supply(requests=200, pairs=100, bundled=True, clustered=False)
    return what_would_settle(SimpleNamespace(units=table, view=SimpleNamespace(supply=supply)), estimate, 0.1)


def test_noise_between_units_needs_only_more_units():
    assert advice(3.995) == "About 400 units should settle it, and the bundled data has enough: set `sizes=400`."


def test_a_small_part_from_the_pairs_raises_the_size():
    # The pairs' part can only be halved, to 0.1, which leaves 0.2 of the 1.2 for the units.
    assert advice(3.999, pairs=0.2).startswith("About 500 units")


def test_more_units_are_not_advised_where_the_pairs_would_still_be_too_few():
    assert advice(19.999, pairs=0.2) == (
        "The framing pairs limit its precision; about 1000 should settle it. The bundled data has only 100."
    )


def test_the_requests_are_named_where_they_limit():
    assert advice(8, requests=3).startswith("The requests limit its precision")


def test_a_run_that_used_each_pair_once_cannot_promise_what_repeating_them_gains():
    assert advice(4, used_pairs=100).endswith("That repeats the 100 framing pairs, so it may gain less.")


def test_exact_passes_are_advised_where_the_subsample_limits():
    assert "raise `exact_units`" in advice(4, subsampling=0.6)
