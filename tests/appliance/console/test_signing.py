import pytest

from appliance.console import state
from appliance.console.app import DemoUser
from tests.appliance.console.stand_in import PASSWORD, PIN, USER, StandIn, alarm, bed, proposal
from tests.appliance.console.terminal import running

DEMO = DemoUser(USER, PASSWORD, PIN)
CREDENTIALS = f"{USER}\n{PASSWORD}\n{PIN}\n"


@pytest.fixture(autouse=True)
def two_proposals(core: StandIn) -> None:
    core.put(bed(1, proposals=[proposal("first")]), proposals=[proposal("second", bed=None)])


def signed(core: StandIn) -> list[tuple[str, int, str]]:
    return [(s.proposal, s.revision, s.decision) for s in core.signatures]


async def test_the_demo_shows_the_pin_and_each_next_key(core: StandIn) -> None:
    async with running(core.socket, DEMO) as terminal:
        await terminal.sees(f"Demo user {USER}, PIN {PIN}", "Press p")
        await terminal.press("p")
        await terminal.sees("Mean pressure 58 mmHg [line], 36.8 °C", "press y")
        await terminal.press("y", *PIN, "enter")
        await terminal.sees("Signed: approve. (audit record 7)", ">Unit: Record second")
        assert signed(core) == [("first", 1, "approve")]


async def test_the_password_is_asked_once_and_typing_ahead_runs_no_command(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        await terminal.type(f"py{CREDENTIALS}")
        await terminal.sees("Signed: approve.", "Signed in: Night Nurse")
        await terminal.type(f"prNot needed\n{PIN}\n")
        await terminal.sees("Signed: reject.", "No proposals waiting")
        assert signed(core) == [("first", 1, "approve"), ("second", 1, "reject")]
        assert (core.signatures[1].reason, len(core.sessions), core.acts) == ("Not needed", 1, [])


async def test_secrets_are_not_shown_and_a_wrong_password_is_asked_again(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        await terminal.type(f"py{USER}\nmistyped\n{PIN}")
        await terminal.sees("•" * len("mistyped"))
        assert "mistyped" not in terminal.text
        assert PIN not in terminal.text
        await terminal.press("enter")
        await terminal.sees("Not signed: wrong user or password", ">Password:")
        await terminal.type(f"{PASSWORD}\n{PIN}\n")
        await terminal.sees("Signed: approve.")


async def test_a_modification_keeps_its_note_through_a_wrong_pin(core: StandIn) -> None:
    async with running(core.socket, DEMO) as terminal:
        await terminal.type(f"pm\n{PIN}\n")
        await terminal.sees("Nothing is changed yet")
        await terminal.type(" [twice]!")
        await terminal.press("backspace", "home", "delete", "s", "tab", "ctrl+u", "0", "enter")
        await terminal.sees("Not signed: wrong PIN", "seen [twice]")
        await terminal.type(f"{PIN}\n")
        await terminal.sees("Signed: modify.")
        assert [s.changes for s in core.signatures] == [{"note": "seen [twice]"}]


async def test_a_rejection_needs_a_reason(core: StandIn) -> None:
    async with running(core.socket, DEMO) as terminal:
        await terminal.type(f"pr \n{PIN}\n")
        await terminal.sees("Reason is needed", ">Reason:")
        assert not core.signatures


async def test_a_lapsed_sign_in_asks_for_the_password_and_keeps_the_reason(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        await terminal.type(f"py{CREDENTIALS}")
        await terminal.sees("Signed: approve.")
        core.sessions[0].lapsed = True
        await terminal.type(f"prToo late\n{PIN}\n")
        await terminal.sees("has lapsed", ">Password:", "Too late", "Not signed in")
        await terminal.type(f"{PASSWORD}\n{PIN}\n")
        await terminal.sees("Signed: reject.")
        assert core.signatures[1].reason == "Too late"


async def test_signing_out_makes_the_next_signer_sign_in(core: StandIn) -> None:
    async with running(core.socket) as terminal:
        await terminal.type(f"py{CREDENTIALS}")
        await terminal.sees("Signed: approve.")
        await terminal.press("o")
        await terminal.sees("Signed out.", "Not signed in")
        await terminal.press("p", "y")
        await terminal.sees(">User:", "Password:")


async def test_the_demo_signs_in_again_after_a_reconnection_and_a_lapse(core: StandIn) -> None:
    async with running(core.socket, DEMO) as terminal:
        await terminal.sees("Signed in: Night Nurse")
        await core.stop()
        await terminal.sees("NO DATA", "Not signed in")
        await core.start()
        await terminal.sees("Signed in: Night Nurse", "Record first")
        core.sessions[-1].lapsed = True
        await terminal.type(f"py{PIN}\n")
        await terminal.sees("Signed: approve.")
        assert len(core.sessions) == 3


async def test_a_new_revision_is_shown_and_clears_the_pin_but_not_the_note(core: StandIn) -> None:
    async with running(core.socket, DEMO) as terminal:
        await terminal.type(f"pm by me\n{PIN}")
        await terminal.sees("••••")
        core.put(bed(1, proposals=[proposal("first", revision=2, text="With the model's view")]))
        await terminal.sees("CHANGED", "With the model's view", "Seen by me")
        await terminal.press("enter")
        await terminal.sees("PIN is needed")
        await terminal.type(f"{PIN}\n")
        await terminal.sees("Signed: modify.")
        assert signed(core) == [("first", 2, "modify")]


async def test_a_proposal_that_disappears_says_so_and_swallows_what_is_being_typed(core: StandIn) -> None:
    async with running(core.socket, DEMO) as terminal:
        await terminal.type("prAl")
        core.put(bed(1, alarms=[alarm("MAP low")]))
        await terminal.sees("no longer open")
        await terminal.type(f"ready adequately treated\n{PIN}\n")
        await terminal.press("escape", "down", "d", "y")
        await terminal.sees("Discharged P0002")
        assert (len(core.acts), core.signatures) == (1, [])


async def test_a_keypress_meets_the_highlighted_proposal_even_as_it_closes(
    core: StandIn, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(state, "LINGER_S", 3600)
    async with running(core.socket, DEMO) as terminal:
        core.put(bed(1))
        await terminal.sees(">CLOSED ICU-1: Record first")
        await terminal.press("p")
        await terminal.sees("no longer open")
        await terminal.press("escape", "tab", "p")
        await terminal.sees("Text of second")


async def test_a_lost_connection_keeps_the_note_and_clears_the_pin(core: StandIn) -> None:
    async with running(core.socket, DEMO) as terminal:
        await terminal.type(f"prTreated\n{PIN}")
        await core.stop()
        await terminal.sees("NO DATA", "until the daemon is back")
        await core.start()
        await terminal.sees("Text of first", "Treated")
        assert "•" not in terminal.text


async def test_a_long_text_scrolls_under_the_alarms_and_vitals(core: StandIn) -> None:
    words = [f"w{i:03}" for i in range(400)]
    text = "\n".join(" ".join(words[i : i + 20]) for i in range(0, 400, 20))
    core.put(bed(1, alarms=[alarm("MAP low")], proposals=[proposal("long", text=text)]))
    async with running(core.socket) as terminal:
        await terminal.press("p", "y")
        await terminal.sees("more below", "Password:")
        seen = set(terminal.text.split())
        while "more below" in (before := terminal.text):
            await terminal.press("pagedown")
            await terminal.until(lambda: terminal.text != before)
            await terminal.sees("MAP low", "118/64(82)")
            seen |= set(terminal.text.split())
        assert seen >= set(words)


async def test_a_text_that_cannot_be_shown_as_it_is_cannot_be_signed(core: StandIn) -> None:
    core.put(bed(1, proposals=[proposal("first", text="Give \u202e01 mg")]))
    async with running(core.socket, DEMO) as terminal:
        await terminal.type(f"py{PIN}\n")
        await terminal.sees("Not signed: that is not the text", "Give \ufffd01 mg")


async def test_a_quiet_proposal_is_signed_from_its_beds_page(core: StandIn) -> None:
    core.put(bed(2, proposals=[proposal("hunch", "ICU-2", quiet=True)]))
    async with running(core.socket, DEMO) as terminal:
        await terminal.sees("Proposal 1 of 2")
        await terminal.press("down", "enter")
        await terminal.sees("(quiet) ICU-2: Record hunch")
        await terminal.type(f"py{PIN}\n")
        await terminal.sees("Signed: approve.")
        assert signed(core) == [("hunch", 1, "approve")]
