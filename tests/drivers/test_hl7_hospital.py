from contextlib import suppress
from datetime import date

import hl7
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.reading import Report, make_reading
from drivers.clinical.record import Allergy, Item, Medication, Notice, PatientRecord, Result
from drivers.clinical.signals import SIGNALS, Kind
from drivers.clinical.site_map import Target
from drivers.protocols.hl7.codes import code_for
from drivers.protocols.hl7.decoder import Decoder
from drivers.protocols.values import Unreadable
from drivers.simulators.hospital import messages
from drivers.simulators.mllp import segment
from tests.drivers.feeds import NOW, values
from tests.drivers.hl7_messages import HR, NOON, decode, message, obx, one

PID = "PID|||A~B^^^^MR~078^^^^SS||Doe^Jo||19500616|F"
ORDER = "OBR|1|p1|f1|panel|||202403011130"
POTASSIUM = "2823-3^^LN"
LABORATORY = [name for name, signal in SIGNALS.items() if signal.kind is Kind.LABORATORY]


def result(code, value, *, status="F", order=ORDER, **fields):
    (found,) = one(PID, order, obx(code, value, status=status, **fields)).record.results
    return found


@pytest.mark.parametrize(
    ("events", "kind"),
    [("A01 A04 A13", "admit"), ("A02 A12", "transfer"), ("A03 A11", "discharge"), ("A08 A31", "update")],
)
def test_movements(events, kind):
    for event in events.split():
        notice = one(PID, "PV1||I|ICU^^1|||HDU^^2", kind=f"ADT^{event}")
        assert (notice.kind, notice.beds, notice.sent) == (kind, ("ICU^^1", "ICU-1", "1"), NOON)
        assert notice.record == PatientRecord(
            patient="A", other_ids=("B",), name="Jo Doe", birth_date=date(1950, 6, 16), sex="female"
        )


def test_a_registration_or_a_booking_takes_no_bed():
    for notice in (one(PID, "PV1||O", kind="ADT^A04"), one(PID, "PV1||P|ICU^^1", kind="ADT^A05")):
        assert (notice.kind, notice.beds) == ("update", ())


def test_swaps_and_merges_name_both_patients():
    swap = one(PID, "PV1||I|^^2", "PID|||C", "PV1||I|^^1", kind="ADT^A17")
    assert (swap.kind, swap.record.patient, swap.beds, swap.other_patient) == ("swap", "A", ("2",), "C")
    merges = decode(message(PID, "MRG|old", "PID|||C", "MRG|older", kind="ADT^A40"))
    assert [(each.record.patient, each.other_patient) for each in merges] == [("A", "old"), ("C", "older")]
    for event in ("A17", "A40"):
        with pytest.raises(Unreadable):
            decode(message(PID, kind=f"ADT^{event}"))


@pytest.mark.parametrize("kind", ["ADT^A20", "SIU^S12", "DFT^P03", "ORU^R42", "ACK"])
def test_other_kinds_are_understood_and_dropped(kind):
    assert decode(message(PID, kind=kind)) == []


def test_allergies_are_added_and_withdrawn():
    notice = one(PID, "AL1|1|DA|70618^Penicillin|SV|rash~wheeze|20010203", "AL1|2||^NKDA", kind="ADT^A08")
    (added,) = notice.record.allergies
    assert (added.text, added.severity, added.reaction) == ("Penicillin", "severe", "rash, wheeze")
    (withdrawn,) = one(PID, "IAM|1|DA|70618^Penicillin|||D", kind="ADT^A60").record.allergies
    assert (withdrawn.id, withdrawn.status) == (added.id, "withdrawn")


def test_a_result_keeps_its_id_through_every_stage():
    stages = [result(POTASSIUM, 4 + n, status=status, unit="mEq/L") for n, status in enumerate("IPFCW")]
    assert [(each.status, each.reading.value) for each in stages] == [
        ("pending", None),
        ("preliminary", 5),
        ("final", 6),
        ("corrected", 7),
        ("withdrawn", None),
    ]
    assert {(each.id, each.reading.device_time) for each in stages} == {(stages[0].id, NOON - 1800)}
    assert result(POTASSIUM, 4, order="OBR|1|p1|f2").id != stages[0].id
    assert one(PID, ORDER, obx(POTASSIUM, "", status="U")).record.results == ()


def test_a_specimen_dated_by_its_day_alone_is_not_taken_as_fresh():
    assert result(POTASSIUM, 4, order="OBR|1||f1||||20240229").reading.device_time == NOON - 36 * 3600


@pytest.mark.parametrize(
    ("code", "kind", "sent", "unit", "expected"),
    [
        ("2160-0^^LN", "SN", "^1.0", "mg/dL", ("creatinine", 88.4, None)),
        ("2160-0^^LN", "NM", "1.0", "", ("creatinine", None, None)),
        ("2160-0^^LN", "SN", ">^10", "mg/dL", ("creatinine", None, (">", 884))),
        ("10839-9^^LN", "ST", "<=0.01", "ng/mL", ("troponin", None, ("<", 10))),
        (POTASSIUM, "SN", ">^10", "furlong", ("potassium", None, None)),
        (POTASSIUM, "SN", "^3^-^5", "mmol/L", ("potassium", None, None)),
        (POTASSIUM, "ST", "haemolysed", "mmol/L", ("potassium", None, None)),
        ("3094-0^^LN", "NM", "28.01", "mg/dL", ("urea", 10, None)),
        ("777-3^^LN", "NM", "221", "10^9/L", ("platelets", 221, None)),
        ("6690-2", "NM", "7,5", "giga.l-1", ("wbc", 7.5, None)),
        ("K^Potassium^L", "NM", "4.1", "mmol/L", ("K", 4.1, None)),
        ("ABO^Group^L", "CE", "A+^A positive", "", ("ABO", "A positive", None)),
    ],
)
def test_values_units_and_bounds(code, kind, sent, unit, expected):
    found = result(code, sent, kind=kind, unit=unit)
    assert (found.reading.signal, found.reading.value, found.bound) == expected


def test_a_site_s_code_has_its_bound_converted():
    decoder = Decoder("feed", {"glu": Target(signal="glucose", unit="mg/dL")})
    (notice,) = decode(message(PID, ORDER, obx("GLU^^L", "<^18.016", kind="SN")), decoder=decoder)
    assert [(each.reading.signal, each.bound) for each in notice.record.results] == [("glucose", ("<", 1))]


@pytest.mark.parametrize("signal", LABORATORY)
def test_every_laboratory_signal_has_a_loinc_code(signal):
    known = SIGNALS[signal]
    found = result(f"{code_for('LN', signal)}^^LN", known.high, unit=known.unit)
    assert found.reading[:2] == (signal, known.high)


@pytest.mark.parametrize(
    "rows",
    [
        [obx(POTASSIUM, 4, unit="mmol/L")],
        [obx("K^^L", 4)],
        [obx("2744-1^^LN", 7.3), obx("2708-6^^LN", 80, unit="%"), obx("8310-5^^LN", 37)],
        [obx("8310-5^^LN", 37), "SPM|1"],
        [],
    ],
)
def test_a_laboratory_never_says_who_is_in_a_bed(rows):
    notice = one("PID|||other", "PV1||I|ICU^^1", ORDER, *rows)
    assert (notice.kind, notice.beds) == ("update", ())
    assert not {each.reading.signal for each in notice.record.results} & {"spo2", "temp"}


def test_a_result_for_nobody_is_refused():
    with pytest.raises(Unreadable, match="no patient"):
        one("PID|||", ORDER, obx(POTASSIUM, 4, unit="mmol/L"))


@pytest.mark.parametrize("vital", [obx(HR, 60), obx("8867-4^^LN", 60)])
def test_a_monitor_s_laboratory_values_are_readings(vital):
    report = one("PID|||A", ORDER, obx(POTASSIUM, 4, unit="mmol/L"), obx("2160-0^^LN", 1), vital)
    assert values(report) == {"potassium": 4, "creatinine": None, "hr": 60}


def test_a_monitor_may_send_nothing_but_laboratory_values():
    report = one("PID|||A", "OBR|1|||182777000", obx("2744-1^^LN", 7.3, unit="[pH]"))
    assert values(report) == {"ph": 7.3}


def test_a_home_thermometer_is_a_monitor():
    assert isinstance(one("PID|||A", ORDER, obx("8310-5^^LN", 37, unit="Cel")), Report)


def test_orders_are_placed_and_ended():
    placed = one(PID, "ORC|NW|p1", "OBR|1|p1||CXR^Chest film", "ORC|DC|p2", "ORC|CA|p3", kind="ORM^O01")
    assert [(each.id, each.text, each.status) for each in placed.record.orders] == [
        ("p1", "Chest film", "active"),
        ("p2", "", "stopped"),
        ("p3", "", "withdrawn"),
    ]
    drug = one(PID, "ORC|NW|p4", "RXO|1^heparin|5000||U", "RXR|SC", kind="ORM^O01").record
    assert (drug.orders, drug.prescriptions[0].dose, drug.prescriptions[0].route) == ((), 5000, "SC")
    assert one(PID, "ORC|DC|p4", kind="RDE^O11").record.prescriptions[0].status == "stopped"


def test_each_dose_is_its_own_and_one_refused_was_not_given():
    def dose(time, outcome):
        return segment("RXA", {1: 0, 2: 1, 3: time, 5: "1^heparin", 6: 5000, 7: "U", 20: outcome})

    record = one(
        PID, "ORC|RE|p4", dose("202403010800", "CP"), dose("202403011200", "RE"), kind="RAS^O17"
    ).record
    given_, refused = record.administrations
    assert (given_.status, given_.dose, refused.status) == ("completed", 5000, "withdrawn")
    assert (given_.id != refused.id, record.prescriptions) == (True, ())


WORDS = st.text(st.sampled_from('ab1|^~\\&"é患'), min_size=1, max_size=10)


@given(WORDS, WORDS, st.sampled_from(["admit", "transfer", "discharge", "swap", "merge"]), st.floats(1, 19))
def test_the_simulator_s_notices_survive_the_wire(patient, text, kind, amount):
    item = {"id": text, "code": text, "text": text, "time": NOW}
    drug = Medication(**item, dose=amount, unit="mg", route="IV")
    reading = make_reading(
        "potassium", amount, source="feed", device_time=NOW, arrival_time=NOW, code="2823-3"
    )
    record = PatientRecord(
        patient=patient,
        name=f"Jo {text}",
        allergies=(Allergy(**item, reaction=text),),
        conditions=(Item(**item),),
    )
    other = text if kind in ("swap", "merge") else None
    sent = Notice(kind=kind, source="feed", record=record, sent=NOW, beds=(text,), other_patient=other)
    news = {
        "results": (Result(id="r", status="corrected", reading=reading),),
        "orders": (Item(**item, status="completed"),),
        "prescriptions": (drug,),
        "administrations": (drug,),
    }
    whole = sent.model_copy(update={"record": record.model_copy(update=news)})
    written = [write("1").decode() for write in messages(whole)]
    moved, results, orders, prescriptions, doses = (decode(each)[0] for each in written)
    assert moved == sent
    assert [(each.status, each.reading) for each in results.record.results] == [("corrected", reading)]
    assert (orders.record.orders, prescriptions.record.prescriptions) == (news["orders"], (drug,))
    assert [(each.text, each.dose) for each in doses.record.administrations] == [(text, amount)]
    assert {hl7.parse(each)["PID.3"] for each in written} == {patient}


FIELDS = st.lists(
    st.sampled_from(["", "1", "1e999", ">^1e308", "^", "a^b~c", "D", "SN", "x" * 300, POTASSIUM])
)
NAMES = st.sampled_from(
    ["AL1", "IAM", "DG1", "PR1", "MRG", "PV1", "ORC", "OBR", "OBX", "SPM", "TQ1", "RXE", "RXO", "RXR", "RXA"]
)


@pytest.mark.parametrize(
    "kind", ["ADT^A01", "ADT^A40", "ORU^R30", "ORU^R40", "ORM^O01", "RDE^O11", "RAS^O17"]
)
@given(st.lists(st.tuples(NAMES, FIELDS), max_size=8))
def test_any_segments_are_read_or_refused(kind, segments):
    with suppress(Unreadable):
        decode(message(PID, *("|".join((name, *fields)) for name, fields in segments), kind=kind))
