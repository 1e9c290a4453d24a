"""What the hospital knows of a patient, and its notices of admission, transfer and discharge.

Times are seconds since 1970 on the sender's clock. All text comes from outside.
"""

from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from drivers.clinical.reading import Reading

MAX_TEXT = 256
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Status = Literal["active", "completed", "stopped", "withdrawn"]


class _Fact(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Item(_Fact):
    """A later item with the same `id` updates this one. "withdrawn" means cancelled or entered in error."""

    id: Text
    text: Text = ""
    code: Text = ""
    status: Status = "active"
    time: float | None = None


class Allergy(Item):
    reaction: Text = ""
    severity: Text = ""


class Medication(Item):
    dose: float | None = None
    unit: Text = ""
    route: Text = ""


class Result(_Fact):
    """A correction or withdrawal has the `id` of the result it replaces. `device_time` is of collection."""

    id: Text
    status: Literal["pending", "preliminary", "final", "corrected", "withdrawn"]
    reading: Reading
    bound: tuple[Literal["<", ">"], float] | None = None  # In the reading's unit, for a result such as ">10".


class PatientRecord(_Fact):
    """Whatever one message or file said. Nothing in it does not mean that the patient has none."""

    patient: Text
    other_ids: tuple[Text, ...] = ()
    name: Text = ""
    birth_date: date | None = None
    sex: Text = ""
    allergies: tuple[Allergy, ...] = ()
    conditions: tuple[Item, ...] = ()
    procedures: tuple[Item, ...] = ()
    orders: tuple[Item, ...] = ()
    prescriptions: tuple[Medication, ...] = ()
    administrations: tuple[Medication, ...] = ()
    results: tuple[Result, ...] = ()


class Notice(_Fact):
    """One message from the hospital. `beds` holds the names of the patient's bed, fullest first.

    In a merge, `other_patient` is the id that is retired. In a swap, it is the second patient.
    A cancelled admission is a discharge, a cancelled discharge an admission, a cancelled transfer a transfer.
    """

    kind: Literal["admit", "transfer", "discharge", "swap", "merge", "update"]
    source: Text
    record: PatientRecord
    sent: float | None = None
    beds: tuple[Text, ...] = ()
    other_patient: Text | None = None
