"""The method that takes a patient's record. It is apart because the console has no use for its types."""

from appliance.api.messages import Message
from appliance.api.methods import Access, Method
from drivers.clinical.record import Notice


class Filed(Message):
    """The bed of the stay that took it, or null if the patient has no stay here."""

    bed: str | None


FILE_RECORD = Method("file_record", Notice, Filed, Access.OWNER)
