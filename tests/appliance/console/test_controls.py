import pytest

from appliance.api import messages as m
from appliance.console.app import Console, DemoUser
from tests.appliance.console.stand_in import PASSWORD, PIN, USER, StandIn, alarm, bed
from tests.appliance.console.terminal import running

LIMITS = [
    m.LimitView(
        rule="map_low", text="Mean pressure low", comparison="<", limit=50, unit="mmHg", origin="phase"
    ),
    m.LimitView(
        rule="hr_low", text="Heart rate low", comparison="<", limit=None, unit="/min", origin="phase"
    ),
    m.LimitView(rule="spo2_low", text="SpO2 low", comparison="<", limit=84.25, unit="%", origin="patient"),
]


async def test_one_key_confirms_the_suggested_phase_and_nothing_without_one(core: StandIn) -> None:
    core.put(bed(2, phase="pre-bypass", suggested_phase="bypass"))
    async with running(core.socket) as terminal:
        await terminal.press("f")
        await terminal.sees("No change of phase is suggested for ICU-1")
        assert terminal.row("ICU-2")[2] == "pre-b…?"
        await terminal.press("down")
        await terminal.sees("Change the phase from pre-bypass to BYPASS?", "f To bypass")
        await terminal.press("f")
        await terminal.sees("the phase is now bypass")
        assert core.acts == [m.SetPhase(stay="stay-2", phase="bypass")]


async def test_same_patient_has_no_default_answer(core: StandIn) -> None:
    core.put(bed(1, ask_same_patient=True))
    async with running(core.socket) as terminal:
        await terminal.sees("SAME? i", "Is this still the same patient?")
        await terminal.press("i", "enter", "down", "enter")
        await terminal.sees("the stay goes on")
        await terminal.press("i", "down", "down", "enter")
        await terminal.sees("a new stay has begun")
        assert core.acts == [m.SamePatient(stay="stay-1", same=same) for same in (True, False)]


async def test_a_typed_id_is_text_and_cannot_reach_the_next_patient(core: StandIn) -> None:
    core.put(bed(1, patient=None))
    async with running(core.socket) as terminal:
        await terminal.type("i\n")
        await terminal.sees("Type the id, or press Esc")
        await terminal.type(" rdy-Q7 \n")
        await terminal.sees("the patient is rdy-Q7")
        await terminal.type("iP1")
        core.put(bed(1, stay="next", patient=None))
        await terminal.sees("That patient has left this bed")
        await terminal.type("r\n")
        assert core.acts == [m.Identify(stay="stay-1", patient="rdy-Q7")]


async def test_a_move_offers_empty_beds_first(core: StandIn) -> None:
    core.put(m.BedView(bed="ICU-3", setting="icu"))
    async with running(core.socket) as terminal:
        await terminal.press("m", "down")
        await terminal.sees("> ICU-3 (empty)", "ICU-2 (occupied by P0002)")
        await terminal.press("enter")
        await terminal.sees("Moved P0001 from ICU-1 to ICU-3")
        assert core.acts == [m.Move(stay="stay-1", bed="ICU-3")]


@pytest.mark.parametrize(
    ("downs", "typed", "asked"),
    [
        (1, "30\n", m.ProposeSuspension(stay="stay-1", minutes=30)),
        (2, "", m.StayRequest(stay="stay-1")),
        (3, "57,5\n", m.ProposeLimit(stay="stay-1", rule="map_low", limit=57.5)),
        (5, "\n", m.ProposeLimit(stay="stay-1", rule="spo2_low", limit=None)),
    ],
)
async def test_a_change_to_alarms_opens_for_signing(
    core: StandIn, downs: int, typed: str, asked: m.Message
) -> None:
    core.put(bed(1, limits=LIMITS))
    async with running(core.socket, DemoUser(USER, PASSWORD, PIN), first="Night Nurse") as terminal:
        await terminal.sees("ICU-1")
        await terminal.press("l", *["down"] * downs)
        core.silent = True
        await terminal.type(f"\n{typed}")
        await terminal.sees("Text of change 1")
        core.silent = False
        assert (core.acts, core.signatures) == ([asked], [])
        await terminal.type(f"y{PIN}\n")
        await terminal.sees("Signed: approve")


@pytest.mark.parametrize(
    ("downs", "mistakes", "help_text"),
    [(1, ["", "0", "31", "2.5", "²"], "from 1 to 30"), (3, ["nan", "1e9", "1,000", "<60"], "only a number")],
)
async def test_a_mistyped_number_is_not_sent(
    core: StandIn, downs: int, mistakes: list[str], help_text: str
) -> None:
    core.put(bed(1, limits=LIMITS))
    async with running(core.socket) as terminal:
        await terminal.press("l", *["down"] * downs, "enter")
        for mistake in mistakes:
            await terminal.press("ctrl+u")
            await terminal.type(f"{mistake}\n")
            await terminal.sees(help_text)
        assert core.acts == []


async def test_a_bed_that_will_not_alarm_says_so_and_one_key_rearms_it(core: StandIn) -> None:
    core.put(bed(1, suspended_s=1798.2), bed(2, comfort_care=True))
    async with running(core.socket) as terminal:
        await terminal.sees("Alarms are OFF for ICU-1, ICU-2", "r Re-arm")
        assert terminal.row("ICU-1")[3:] == ["72", "118/64(82)", "97", "14", "ALARMS", "OFF", "29:59"]
        assert terminal.row("ICU-2")[7:] == ["COMFORT", "CARE"]
        await terminal.press("r")
        await terminal.sees("ICU-1: alarms are armed", "Not signed in")
        assert core.acts == [m.StayRequest(stay="stay-1")]


async def test_the_monitors_own_alarms_come_below_ours_and_are_not_acknowledged_here(core: StandIn) -> None:
    theirs = alarm("VTACH", kind="monitor")
    core.put(bed(1, alarms=[theirs]), bed(2, alarms=[alarm("lead off", "low", "acknowledged")]))
    async with running(core.socket) as terminal:
        await terminal.press("a")
        await terminal.sees("acknowledged on the monitor")
        assert "lead off" in terminal.lines[1]
        assert terminal.lines[2].split()[3:6] == ["VTACH", "monitor's", "own"]
        assert (terminal.row("ICU-1")[-1], core.acts) == ("***m", [])


async def test_the_bell_rings_each_time_an_alarm_starts_to_sound(
    core: StandIn, monkeypatch: pytest.MonkeyPatch
) -> None:
    rings = []
    monkeypatch.setattr(Console, "bell", lambda _: rings.append(1))
    steps = [
        (alarm("theirs", kind="monitor", sounds=True), 0),
        (alarm("ours", "medium", sounds=True), 1),
        (alarm("ours", "medium", sounds=True), 1),
        (alarm("ours", sounds=True), 2),
        (alarm("ours", state="acknowledged"), 2),
        (alarm("ours", sounds=True), 3),
    ]
    async with running(core.socket) as terminal:
        for number, (shown, total) in enumerate(steps):
            core.put(bed(2, patient=f"step{number}", alarms=[shown]))
            await terminal.sees(f"step{number}")
            assert len(rings) == total
        core.put(faults=[alarm("disk full", sounds=True)])
        await terminal.sees("disk full")
        await core.stop()
        await terminal.sees("NO DATA")
        assert len(rings) == 5


async def test_a_beds_page_shows_its_limits_and_record(core: StandIn) -> None:
    record = m.RecordView(
        name="Ada [b]Byron", allergies=["penicillin (rash)", "latex"], orders=["Chest X-ray"]
    )
    core.put(bed(1, limits=LIMITS, record=record))
    async with running(core.socket, size=(80, 40)) as terminal:
        await terminal.press("enter")
        await terminal.sees("Ada [b]Byron  ALLERGIES: penicillin (rash); latex", "- Chest X-ray")
        words = " ".join(terminal.text.split())
        assert "low < 50 mmHg for this PHASE Heart rate low OFF" in words
        assert "SpO2 low < 84.25 % this PATIENT's own" in words
        core.put(bed(1))
        await terminal.sees("Allergies: NOT KNOWN, none sent", "Orders: none sent")
