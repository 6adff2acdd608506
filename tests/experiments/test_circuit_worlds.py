import circuit_worlds as worlds
import pytest

WORDS = 32


def test_a_planted_head_is_found():
    found = worlds.study(worlds.planted, 0, WORDS)
    head = found.loc[worlds.name(worlds.PLANTED)]
    assert (head["rank"], head["outside_band"]) == (1, True)
    # It moves the score by a quarter of the arms' difference of 2, less what the norms take.
    assert 0.4 < head["effect"] < 0.5
    assert head["exact"] == pytest.approx(head["effect"], abs=0.01)
    assert not found["estimate_failed"].any()


def test_the_exact_check_finds_a_head_that_saturated_attention_hides_from_the_gradient():
    found = worlds.study(worlds.saturated, 0, WORDS)
    hidden = found.loc[worlds.name(worlds.HIDDEN)]
    assert abs(hidden["effect"]) < 0.01
    assert 0.4 < hidden["exact"] < 0.5
    assert found.index[found["estimate_failed"]].tolist() == [hidden.name]
    assert set(found.nsmallest(2, "rank").index) == {hidden.name, worlds.name(worlds.SWITCH)}


def test_the_band_names_no_component_where_plain_intervals_would():
    found = [worlds.study(worlds.null, seed, WORDS, exact=False) for seed in range(5)]
    assert not any(table["outside_band"].any() for table in found)
    assert any((table["low"] * table["high"] > 0).any() for table in found)


@pytest.mark.slow
def test_the_band_rarely_names_a_component_in_the_null_world():
    assert sum(map(worlds.names_any, range(200))) <= 10
