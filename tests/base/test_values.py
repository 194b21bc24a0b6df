import numpy as np

from niceness import Estimate, Finding

SCORE = Estimate(0.9312, 0.8, 1)


def test_an_estimate_orders_and_formats_as_its_value():
    assert SCORE > 0.9 and SCORE >= 0.9312 and SCORE < 1 and np.float64(0.9312) >= SCORE
    assert (0.9 < SCORE, np.float32(0.95) > SCORE) == (True, True)  # noqa: SIM300
    assert max(SCORE, Estimate(0.5, 0.5, 2)) is SCORE
    assert (np.array([0.9, 0.95]) < SCORE).tolist() == [True, False]
    assert (f"{SCORE:.3f}", f"{SCORE:>6.0%}", float(SCORE)) == ("0.931", "   93%", 0.9312)


def test_equality_hash_and_plain_text_take_in_the_interval():
    assert SCORE not in (0.9312, Estimate(0.9312, 0.9, 1))
    assert {SCORE: "found"}[Estimate(0.9312, 0.8, 1)] == "found"
    assert f"{SCORE}" == "Estimate(value=0.9312, low=0.8, high=1)"


def test_text_columns_are_equal_whatever_their_type():
    def finding(values, kind):
        return Finding("merged", "", np.array(values, kind), ())

    assert finding(["a", "bc"], str) == finding(["a", "bc"], object) == finding(["a", "bc"], "U9")
    assert finding(["a", "bc"], str) != finding(["a", "b"], object)
    assert finding(["1"], object) != finding([1], int) != finding(["1"], str)
