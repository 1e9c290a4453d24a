from pathlib import Path

import pytest
from rich.cells import cell_len
from textual.geometry import Region

from appliance.api import messages as m
from appliance.console.app import DemoUser
from appliance.console.widgets import Pane
from ops.commands.main import run
from tests.appliance.console.stand_in import (
    NORMAL,
    PASSWORD,
    PIN,
    USER,
    StandIn,
    alarm,
    bed,
    proposal,
    signals,
)
from tests.appliance.console.terminal import running

FAULTS = ["Language model down: rule agent only", "Audit cannot be written: signing stopped"]


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_ten_beds_fit_with_everything_that_is_always_shown(
    core: StandIn, size: tuple[int, int]
) -> None:
    core.put(*map(bed, range(1, 11)), faults=[alarm(text) for text in FAULTS])
    core.put(bed(7, simulated=True, alarms=[alarm("MAP low")], proposals=[proposal("fluid", "ICU-7")]))
    async with running(core.socket, DemoUser(USER, PASSWORD, PIN), size) as terminal:
        await terminal.sees(
            "SIMULATED", "SmolLM2-135M", "Night Nurse", "not a certified medical device", *FAULTS
        )
        await terminal.sees("*** HIGH   ICU-7  MAP low", "Record fluid", "Because of fluid", "? Help")
        for n in range(1, 11):
            assert terminal.row(f"ICU-{n}")[1:9] == f"P{n:04} icu 72 118/64(82) 97 14 36.8 1".split()
        assert terminal.row("ICU-7")[10:12] == ["***!", "1"]


async def test_more_beds_scroll(core: StandIn) -> None:
    core.put(*map(bed, range(1, 15)))
    async with running(core.socket) as terminal:
        await terminal.sees("Beds 1 to 10 of 14")
        await terminal.press("pagedown", "pagedown")
        await terminal.sees("Beds 5 to 14 of 14", ">ICU-14")


async def test_a_value_that_goes_stale_becomes_dashes(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        core.put(bed(1, signals=signals(**dict.fromkeys(NORMAL)), news2=None))
        await terminal.until(lambda: terminal.row("ICU-1")[3:] == ["--"] * 7)
        assert terminal.row("ICU-2")[3] == "72"


async def test_the_bar_puts_unacknowledged_alarms_first_and_counts_the_rest(core: StandIn) -> None:
    core.put(bed(1, alarms=[alarm("seen", state="acknowledged"), alarm("lead off", "low")]))
    core.put(bed(2, alarms=[alarm("fast", "medium"), alarm("passed", state="latched")]))
    async with running(core.socket) as terminal:
        await terminal.sees("+2 more, 1 high", "seen (acknowledged")
        assert terminal.lines[1].split()[:5] == ["***", "HIGH", "ICU-2", "passed", "LATCHED"]
        assert terminal.lines[2].split()[:5] == ["**", "MEDIUM", "ICU-2", "fast", "ACTIVE"]


async def test_a_beds_page_shows_signals_risks_and_what_is_missing(core: StandIn) -> None:
    risks = {"deterioration_7d": 0.8, "deterioration_6h": 0.42, "hypotension_6h": 0.3}
    risk = m.RiskView(risks=risks, reason=None, age_s=60, recent_6h=[0.1, 0.42])
    news2 = m.News2View(low=3, high=9, missing=["acvpu", "temp"])
    readings = signals(300, troponin=0.004, hr=None)
    core.put(bed(1, setting="theatre", risk=risk, news2=news2, signals=readings))
    async with running(core.socket) as terminal:
        await terminal.press("enter")
        await terminal.sees(
            "NEWS2 3-9, missing: acvpu, temp", "trained on ICU patients", "10% ▁▄ 42%", "Esc Back"
        )
        words = " ".join(terminal.text.split())
        assert "6h 7d deterioration 42% 80% hypotension 30% --" in words
        assert "hr -- stale 5m troponin 0.004 ng/L 5m" in words
        core.put(bed(1, risk=m.RiskView(risks={}, reason="on bypass", age_s=None, recent_6h=[])))
        await terminal.sees("No forecast: on bypass")


async def test_feeds_workers_and_help_open_under_the_alarm_bar(core: StandIn) -> None:
    feed = m.FeedView(
        name="gateway",
        protocol="hl7",
        connected=False,
        detail="",
        frames=1200,
        rejected=1,
        last_rejection="no MSH",
        bytes_received=90_000,
        last_good_age_s=130,
        clock_drift_s=-7200,
    )
    core.put(bed(1, alarms=[alarm("MAP low")]), feeds=[feed])
    async with running(core.socket) as terminal:
        await terminal.press("s")
        await terminal.sees("gateway (hl7): NOT CONNECTED", "no MSH", "language: ready", "MAP low")
        await terminal.sees("90,000 bytes", "last good frame 2m ago; its clock is 2h behind")
        await terminal.press("escape", "question_mark")
        await terminal.sees("acknowledge the bed's alarms", "MAP low")


async def test_outside_text_is_shown_as_plain_text(core: StandIn) -> None:
    hostile = "[/b][@click=quit]\x1b[2J\u202e患者"
    shown = "[/b][@click=quit]\ufffd[2J\ufffd患者"
    core.put(
        bed(1, patient=hostile, alarms=[alarm("x", text=hostile)], proposals=[proposal("p", what=hostile)])
    )
    async with running(core.socket) as terminal:
        await terminal.press("a")
        await terminal.sees(f"ICU-1  {shown}", f">ICU-1: {shown}", f"Acknowledged on ICU-1: {shown}")
        assert all(line.isprintable() and cell_len(line) == 80 for line in terminal.lines)


async def test_only_lines_that_changed_are_repainted(core: StandIn, monkeypatch: pytest.MonkeyPatch) -> None:
    async with running(core.socket) as terminal:
        await terminal.sees("ICU-2")
        await terminal.pilot.pause()
        repainted = []
        refresh = Pane.refresh

        def record(pane: Pane, *regions: Region, **options: bool) -> Pane:
            repainted.append((pane.id, regions))
            return refresh(pane, *regions, **options)

        monkeypatch.setattr(Pane, "refresh", record)
        core.put(bed(2, signals=signals(**NORMAL | {"hr": 99})))
        await terminal.until(lambda: terminal.row("ICU-2")[3] == "99")
        assert repainted == [("page", (Region(0, 2, 80, 1),))]


@pytest.mark.parametrize("size", [(20, 5), (50, 12)])
async def test_every_page_survives_a_tiny_terminal(core: StandIn, size: tuple[int, int]) -> None:
    core.put(
        bed(1, alarms=[alarm("MAP low")], proposals=[proposal("fluid")]), faults=[alarm(f) for f in FAULTS]
    )
    async with running(core.socket, size=size, first="*** HIGH") as terminal:
        await terminal.press("enter", "c", "escape", "s", "escape", "question_mark", "escape", "p", "m")
        await terminal.pilot.resize_terminal(80, 24)
        await terminal.sees("Text of fluid", "Note:")


async def test_it_opens_without_a_daemon_and_connects_when_one_starts(tmp_path: Path) -> None:
    late = StandIn(tmp_path / "run" / "core.sock")
    async with running(late.socket, first="NO DATA: the daemon is not running") as terminal:
        await terminal.press("a", "p", "enter", "down", "tab", "u", "d")
        await terminal.sees("there is no connection")
        late.socket.parent.mkdir()
        await late.start()
        await terminal.sees("118/64(82)")
        assert "NO DATA" not in terminal.text
    await late.stop()


async def test_a_lost_connection_blanks_everything_but_the_beds_names(core: StandIn) -> None:
    core.put(bed(1, simulated=True, alarms=[alarm("MAP low")], proposals=[proposal("fluid")]))
    async with running(core.socket) as terminal:
        await core.stop()
        await terminal.sees("NO DATA", "SIMULATED")
        assert terminal.row("ICU-1")[1:] == ["--"] * 8
        assert not any(text in terminal.text for text in ("MAP low", "fluid", "No patient alarms"))
        await core.start()
        await terminal.sees("118/64(82)", "MAP low", "Record fluid")


async def test_a_silent_daemon_blanks_the_values(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        core.silent = True
        await terminal.sees("NO DATA: the daemon has stopped answering")
        assert "118/64" not in terminal.text
        core.silent = False
        await terminal.sees("118/64(82)")


async def test_a_gap_in_the_numbers_blanks_the_values_and_starts_again(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        next(core.numbers)
        core.put()
        core.socket.rename(aside := core.socket.with_name("aside"))  # Keeps the blank screen up to be seen.
        await terminal.sees("NO DATA")
        assert "118/64" not in terminal.text
        aside.rename(core.socket)
        await terminal.sees("118/64(82)")
        assert core.watches == 2


async def test_a_crash_report_holds_no_local_variables(
    core: StandIn, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    def fail(step: int, secret: str = PASSWORD) -> None:
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        async with running(core.socket) as terminal:
            monkeypatch.setattr(terminal.console.state, "move", fail)
            await terminal.press("down")
    report = capsys.readouterr().err
    assert "ZeroDivisionError" in report
    assert PASSWORD not in report


def test_the_command_needs_a_terminal(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    assert run(["console", "--state", str(tmp_path), "--json"]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert "needs a terminal" in err
