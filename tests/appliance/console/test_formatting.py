import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from appliance.api.messages import News2View, RiskView
from appliance.console.state import LINGER_S, Queue
from appliance.console.text import Span, clean, fit, fit_ends, width_of, wrap
from appliance.console.views import alarms, values
from appliance.console.views.bed_table import BedTable
from tests.appliance.console.stand_in import alarm, bed, proposal, signals

AWKWARD = st.text("ab 1[]/\x1b\u202e\t\n患者é\u0301")


@given(st.text())
def test_a_span_holds_only_printable_text(text: str) -> None:
    assert Span(text).text.isprintable()


@given(AWKWARD, st.integers(2, 30))
def test_fitted_text_has_exactly_its_width(text: str, width: int) -> None:
    assert cell_len(fit(text, width)) == cell_len(fit_ends(text, width)) == width


@given(st.lists(AWKWARD).map("".join), st.integers(4, 30))
def test_wrapping_loses_nothing_but_spaces(text: str, width: int) -> None:
    lines = wrap(text, width)
    assert all(width_of(line) <= width for line in lines)
    assert "".join(line[0].text for line in lines).replace(" ", "") == clean(text).replace(" ", "")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (None, "--"),
        (0.0, "0"),
        (0.004, "0.004"),
        (0.5, "0.5"),
        (7.35, "7.35"),
        (52000.0, "52,000"),
        ("AF", "AF"),
    ],
)
def test_numbers(value: float | str | None, shown: str) -> None:
    assert values.number(value) == shown


def test_a_heart_rate_of_zero_is_not_replaced_by_the_pulse() -> None:
    assert values.heart_rate(bed(1, signals=signals(hr=0, pulse=70))) == "0"
    assert values.heart_rate(bed(1, signals=signals(hr=None, pulse=70))) == "p70"
    assert values.heart_rate(bed(1, signals=signals(hr=None, pulse=None))) == "--"


def test_pressure_comes_from_one_source() -> None:
    cuff = signals(250, nibp_sys=110, nibp_dia=70, nibp_mean=83)
    assert values.pressure(bed(1, signals=cuff | signals(art_mean=55))) == "--/--(55)"
    assert values.pressure(bed(1, signals=cuff | signals(art_mean=None))).split() == ["110/70(83)", "c4m"]
    assert values.pressure(bed(1, signals=signals(art_mean=None))) == "--"


@pytest.mark.parametrize(
    ("recent", "shown"), [([0.4], "40% "), ([0.2, 0.4], "40%↑"), ([0.6, 0.4], "40%↓"), ([1.0, 1.0], ">99%→")]
)
def test_risk_and_its_direction(recent: list[float], shown: str) -> None:
    risk = RiskView(risks={"deterioration_6h": recent[-1]}, reason=None, age_s=1, recent_6h=recent)
    assert values.headline_risk(risk) == shown


def test_a_withdrawn_forecast_does_not_show_its_last_value() -> None:
    assert (
        values.headline_risk(RiskView(risks={}, reason="on bypass", age_s=1, recent_6h=[0.3, 0.4])) == "-- "
    )


@pytest.mark.parametrize("width", [80, 119, 120, 160])
def test_the_widest_values_and_names_keep_their_columns(width: int) -> None:
    widest = bed(
        1,
        bed="Cardiac theatre number 12",
        patient="患者" * 20,
        phase="circulatory-arrest",
        signals=signals(
            3000, pulse=250, nibp_sys=250, nibp_dia=150, nibp_mean=183, spo2=100, rr=120, temp=41.5
        ),
        news2=News2View(low=10, high=20, missing=["acvpu"]),
        risk=RiskView(risks={"deterioration_6h": 1}, reason=None, age_s=1, recent_6h=[0, 1]),
        proposals=[proposal(str(i)) for i in range(12)],
    )
    table = BedTable([widest, bed(2)], width, live=True)
    assert width_of(table.row(widest)) == width_of(table.row(bed(2))) == width_of(table.titles()) <= width


def test_faults_that_do_not_fit_are_counted() -> None:
    lines = alarms.faults([alarm(f"fault {i} " + "x" * 50) for i in range(5)], 80, 3)
    assert len(lines) == 3
    assert "+2 more" in lines[-1][-1].text


def test_the_queue_keeps_its_order_and_leaves_out_quiet_proposals() -> None:
    queue = Queue()
    queue.update([proposal("b"), proposal("hushed", quiet=True)], 0)
    queue.update([proposal("a"), proposal("b", revision=2)], 1)
    assert [(p.id, p.revision) for p in queue.rows] == [("b", 2), ("a", 1)]


def test_the_highlight_lingers_on_a_closed_proposal_before_moving_on() -> None:
    queue = Queue()
    queue.update([proposal("a"), proposal("b")], 0)
    queue.update([proposal("b")], 10)
    assert (queue.highlighted, queue.lingering) == (proposal("a"), True)
    queue.update([proposal("b")], 10 + LINGER_S)
    assert (queue.highlighted, queue.lingering, len(queue.rows)) == (proposal("b"), False, 1)
