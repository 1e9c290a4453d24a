from appliance.api import messages as m
from tests.appliance.console.stand_in import StandIn, alarm, bed
from tests.appliance.console.terminal import running


async def test_one_key_acknowledges_the_selected_bed_with_no_login(core: StandIn) -> None:
    core.put(bed(1, alarms=[alarm("other", "low")]))
    core.put(
        bed(2, alarms=[alarm("old", state="acknowledged"), alarm("new"), alarm("past", state="latched")])
    )
    async with running(core.socket) as terminal:
        await terminal.press("u", "A")
        await terminal.sees("Acknowledged on ICU-2: new; past", "Not signed in")
        assert core.acts == [m.Acknowledge(stay="stay-2", alarms=["new", "past"])]


async def test_a_refusal_is_shown(core: StandIn) -> None:
    core.put(bed(1, alarms=[alarm("MAP low")]))
    async with running(core.socket) as terminal:
        core.silent = True
        core.put(bed(1, stay="next"))
        await terminal.type("a")
        core.silent = False
        await terminal.sees("Not done: that stay has ended")


async def test_the_phase_is_chosen_from_a_list_that_starts_at_the_present_one(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        await terminal.press("c", "down", "enter")
        await terminal.sees("the phase is now ward")
        assert core.acts == [m.SetPhase(stay="stay-1", phase="ward")]


async def test_discharge_needs_confirming(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        await terminal.press("d", "enter", "d")
        await terminal.sees("Discharge P0001 from ICU-1?", "118/64(82)")
        await terminal.press("escape", "down", "d", "y")
        await terminal.sees("Discharged P0002")
        assert core.acts == [m.StayRequest(stay="stay-2")]


async def test_an_open_question_cannot_reach_the_next_patient(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        await terminal.press("d")
        core.put(bed(1, stay="next", patient="P0099", alarms=[alarm("x")]))
        await terminal.sees("That patient has left this bed")
        await terminal.press("y", "escape", "a")
        await terminal.sees("Acknowledged")
        assert core.acts == [m.Acknowledge(stay="next", alarms=["x"])]


async def test_an_identity_conflict_has_no_default_answer(core: StandIn) -> None:
    core.put(bed(1, rival_patients=["P0777"]))
    async with running(core.socket) as terminal:
        await terminal.sees("Identity conflict: P0001 or P0777?")
        await terminal.press("i", "enter")
        await terminal.sees("Which id is right?", "Choose with")
        await terminal.press("down", "down", "enter")
        await terminal.sees("the patient is P0777")
        assert core.acts == [m.Identify(stay="stay-1", patient="P0777")]


async def test_an_empty_bed_takes_no_acts(core: StandIn) -> None:
    core.put(m.BedView(bed="ICU-1", setting="icu"))
    async with running(core.socket) as terminal:
        await terminal.press("d")
        await terminal.sees("There is no patient in this bed")
        assert terminal.row("ICU-1") == ["ICU-1", "empty"]
