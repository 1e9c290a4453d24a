"""Real-time curves. Vigil never asks for them, but shows them in a capture of another host's conversation."""

from drivers.protocols.dialogue import Remark
from drivers.protocols.medibus.responses import items, value
from drivers.protocols.values import Unreadable

_INSPIRATION = b"\xc6\xc0"
_PER_RECORD = 4


class Curves:
    def __init__(self) -> None:
        self._scales: list[tuple[str, float, float]] = []

    def offered(self, data: bytes) -> Remark:
        listed, scales = [], []
        for item in items(data, 23):
            code, interval, low, high = item[:2], value(item[2:10]), value(item[10:15]), value(item[15:20])
            top = int(item[20:], 16) if set(item[20:]) <= set("0123456789ABCDEF") else 0
            if low is None or high is None or not top:
                raise Unreadable("a curve has no range")
            listed.append({"code": code, "interval_us": interval, "min": low, "max": high, "maxbin": top})
            scales.append((code, low, (high - low) / top))
        self._scales = scales
        return Remark("curves", {"offered": listed})

    def samples(self, record: bytes) -> Remark:
        """The host's choice of curves travels on the other wire, so the order offered is assumed."""
        marks = bytes(byte for byte in record[1:] if byte >= 0xC0)
        data = [byte & 0x3F for byte in record[1:] if byte < 0xC0]
        present = [scale for bit, scale in enumerate(self._scales[:_PER_RECORD]) if record[0] >> bit & 1]
        if len(data) < 2 * len(present):
            raise Unreadable("a real-time record is cut short")
        values = {
            code: round(low + (data[2 * place] | data[2 * place + 1] << 6) * step, 2)
            for place, (code, low, step) in enumerate(present)
        }
        return Remark("samples", {"in_order_offered": values, "inspiration": _INSPIRATION in marks})
