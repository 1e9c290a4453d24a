import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.calculators.news2 import news2

WELL = {"rr": 16, "spo2": 98, "on_oxygen": 0, "systolic": 120, "pulse": 70, "alert": 1, "temp": 37}
CHART = {
    "rr": {8: 3, 9: 1, 11: 1, 12: 0, 20: 0, 20.4: 0, 20.5: 2, 24: 2, 25: 3},
    "spo2": {91: 3, 92: 2, 93: 2, 94: 1, 95: 1, 96: 0},
    "on_oxygen": {1: 2},
    "systolic": {90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3},
    "pulse": {40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3},
    "alert": {0: 3},
    "temp": {35.0: 3, 35.04: 3, 35.1: 1, 36.0: 1, 36.1: 0, 38.0: 0, 38.1: 1, 39.0: 1, 39.1: 2},
}


@pytest.mark.parametrize("name", CHART)
def test_each_edge_of_the_chart(name):
    assert {value: news2(WELL | {name: value}).low for value in CHART[name]} == CHART[name]


@given(
    st.fixed_dictionaries({name: st.sampled_from([WELL[name], *CHART[name]]) for name in WELL}),
    st.sets(st.sampled_from(list(WELL))),
)
def test_the_range_with_inputs_missing_holds_the_true_score(inputs, hidden):
    partial = news2({name: value for name, value in inputs.items() if name not in hidden})
    assert set(partial.missing) == hidden
    assert partial.low <= news2(inputs).low <= partial.high <= 20
