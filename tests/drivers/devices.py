"""Helpers for the tests of bedside devices."""

from drivers.clinical.reading import Report
from drivers.clinical.signals import SIGNALS
from drivers.protocols.captures import overhear
from drivers.protocols.devices import DEVICES
from drivers.protocols.values import Unreadable
from drivers.simulators.devices import SIMULATORS
from tests.drivers.feeds import NOW, report

MEASURED = report(spo2=91, pulse=140, bis=41)


def outcomes(protocol, *reads):
    """For each frame, what it gave or why it was rejected."""
    found = overhear(DEVICES[protocol].dialogue("feed"), reads, NOW)
    return [str(each) if isinstance(each, Unreadable) else each for each in found]


def decoded(protocol, *reads):
    good = [each for each in outcomes(protocol, *reads) if not isinstance(each, str)]
    return [item for each in good for item in each if isinstance(item, Report)]


def known(read):
    return {each.signal: each.value for each in read.readings if each.signal in SIGNALS}


def carried(protocol, shown=MEASURED):
    return {name: value for name, value in known(shown).items() if name in SIMULATORS[protocol].carried}


class Conversation:
    """A dialogue and a simulator, joined with no I/O, on a clock of their own."""

    def __init__(self, protocol, device=None):
        self.dialogue = DEVICES[protocol].dialogue("feed")
        self.device = device or SIMULATORS[protocol]()
        self.now = 0.0
        self.sent = []
        self.heard = b""
        self.reports = []

    def hear(self, data):
        self.heard += data
        for frame in self.dialogue.frames(data):
            self.reports += [each for each in self.dialogue.read(frame, NOW) if isinstance(each, Report)]

    def run(self, seconds, shown=None):
        if shown is not None:
            self.hear(self.device.show(shown))
        for _ in range(round(seconds * 20)):
            self.now += 0.05
            if spoken := self.dialogue.speak(self.now):
                self.sent.append((self.now, spoken))
                self.hear(self.device.answer(spoken))
        return self

    @property
    def spoken(self):
        return b"".join(data for _, data in self.sent)


def recorded(protocol, shown=MEASURED):
    """The device's side of a conversation in which it shows one report."""
    return Conversation(protocol).run(1).run(2, shown).heard
