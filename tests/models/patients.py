"""Synthetic patients for DETER's tests."""

import numpy as np

from models.features.history import History


def window(minutes=720, drift=0.0, every_s=60, silent_min=0, without=(), **slow):
    """A steady patient whose last 90 minutes go `drift` of the way to MAP 60 and a heart rate of 115."""
    history, end = History(0.0), minutes * 60
    for signal, value in slow.items():
        history.add(signal, value, end)
    for t in range(every_s, end + 1, every_s):
        part = drift * max(0, 1 - (end - t) / 5400)
        mean = 82 - 22 * part
        vitals = {"hr": 78 + 37 * part, "spo2": 97, "rr": 15}
        vitals |= {"art_mean": mean, "art_sys": 1.45 * mean, "art_dia": 0.78 * mean}
        for signal in vitals.keys() - set(without):
            history.add(signal, vitals[signal], t)
    return history.window(end + silent_min * 60)


def write_site(path, cases=40):
    """Ten hours of each case, from a unit where every other one, with a fast heart, turns hypotensive."""
    random = np.random.default_rng(0)
    lines = ["case,t_s,hr,spo2,nibp_mean"]
    for case in range(cases):
        sick = case % 2
        for t_s in range(300, 36_001, 300):
            pressure = 56 if sick and t_s > 32_400 else 84 - 6 * sick
            rate, pressure = random.normal((75 + 35 * sick, pressure), 2)
            lines.append(f"bed-{case},{t_s},{rate:.0f},97,{pressure:.0f}")
    path.write_text("\n".join(lines) + "\n")
    return path
