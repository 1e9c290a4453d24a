"""An evaluation as one HTML file, which runs no script and asks for nothing outside itself."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, tostring

from ops.evaluate.burden import Burden
from ops.evaluate.markup import table, tag
from ops.evaluate.plots import LEAST_IN_A_BIN, Series, curves, plot, reliability
from ops.evaluate.points import Collected, Columns
from ops.evaluate.results import Judged, Results, counted

FEW_PATIENTS = 20
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c232b; background: #fff;
  max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { margin-bottom: 0 } h2 { margin-top: 2rem; border-bottom: 1px solid #ccd3da } h3 { margin-bottom: 0 }
.source, .remark { color: #59646f }
.findings { background: #eef4fa; border-left: 4px solid #0b62a4; padding: .2rem 1rem }
.scrolls { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .5rem; border-bottom: 1px solid #e1e6ea; text-align: right }
tbody { white-space: nowrap } thead th { vertical-align: bottom } tbody th { font-weight: 400 }
th:first-child, td.remark { text-align: left }
.marked, .marked th { background: #eef4fa; font-weight: 600 }
.plots { display: flex; flex-wrap: wrap; gap: 1.5rem }
figure { margin: .5rem 0; flex: 1 1 16rem; max-width: 22rem; break-inside: avoid }
figcaption { text-align: center }
figure ul { list-style: none; margin: 0 0 0 16%; padding: 0; font-size: 13px }
svg text { font-size: 11px; fill: #39434d } .grid { stroke: #e1e6ea }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round }
circle { fill: currentColor }
.model { color: #0b62a4 } .baseline { color: #c75b00 } .guide { color: #7b8691 }
polyline.baseline { stroke-dasharray: 7 3 } polyline.guide { stroke-width: 1; stroke-dasharray: 2 3 }
.key { display: inline-block; width: 1.6em; margin-right: .5em;
  vertical-align: middle; border-top: 2px solid }
.key.baseline { border-top-style: dashed } .key.guide { border-top-style: dotted }
"""


def render(collected: Collected, points: Columns, results: Results) -> str:
    title = f"Evaluation of {collected.task.title}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", title),
        tag("style", _STYLE),
    )
    body = tag(
        "body",
        tag("h1", title),
        tag("p", extent(collected, results), class_="source"),
        tag("div", *(tag("p", line) for line in findings(collected, results)), class_="findings"),
        tag("ul", *(tag("li", note) for note in collected.notes)),
        *_accuracy(collected, results),
        *_plots(collected, points, results),
        *_burden(collected, results),
        *_groups(collected, results),
        *_abstentions(collected, results),
    )
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', 'html')}\n"


def extent(collected: Collected, results: Results) -> str:
    return (
        f"{collected.source}: {results.cases:,} cases, {results.patients:,} patients, "
        f"{results.bed_days:,g} bed-days"
    )


def findings(collected: Collected, results: Results) -> Iterator[str]:
    """The few sentences that head the report, and that the command prints."""
    for name in collected.task.plotted:
        judged = results.risks[name]
        if (ours := judged.model) is None or (plain := judged.baseline) is None:
            yield f"{name}: {judged.why_not}."
        else:
            yield (
                f"{name}: AUROC {_ranged(ours.auroc, ours.auroc_95)}, AUPRC {ours.auprc:.3f}, calibration "
                f"error {ours.calibration_error:.3f}; {collected.task.baseline} {plain.auroc:.3f} and "
                f"{plain.auprc:.3f}."
            )
    yield from results.statements
    if results.patients < FEW_PATIENTS:
        yield f"With under {FEW_PATIENTS} patients, neither the figures nor their intervals can be relied on."


def _accuracy(collected: Collected, results: Results) -> Iterator[Element]:
    yield tag("h2", "Discrimination and calibration")
    yield _figures("Risk", collected.task.baseline, results.risks)
    yield tag(
        "p",
        "Intervals are 95%, from resampling patients. Calibration error is the mean gap between forecast and "
        "observed rates over ten bins of equal width. The baseline is judged at the same points.",
    )


def _figures(what: str, baseline: str, rows: dict[str, Judged]) -> Element:
    def cells(judged: Judged) -> list[str]:
        if (ours := judged.model) is None or (plain := judged.baseline) is None:
            return [judged.why_not or ""]
        return [
            f"{ours.events:,} / {ours.points:,}",
            _ranged(ours.auroc, ours.auroc_95),
            _ranged(ours.auprc, ours.auprc_95),
            f"{ours.calibration_error:.3f}",
            _ranged(plain.auroc, plain.auroc_95),
            f"{plain.auprc:.3f}",
        ]

    header = [what, "Positive / scored points", "AUROC", "AUPRC", "Calibration error"]
    header += [f"AUROC, {baseline}", f"AUPRC, {baseline}"]
    return table(header, ([name, *cells(judged)] for name, judged in rows.items()))


def _ranged(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.3f} ({interval[0]:.2f}–{interval[1]:.2f})"


def _plots(collected: Collected, points: Columns, results: Results) -> Iterator[Element]:
    task = collected.task
    baseline = task.baseline[0].upper() + task.baseline[1:]
    for name in task.plotted:
        if results.risks[name].model is None:
            continue
        column = task.risks.index(name)
        chosen = counted(points, column)
        risk, event = points.risk[chosen, column], points.event[chosen, column]
        roc, precision = (
            [Series("Model", "model", ours), Series(baseline, "baseline", plain)]
            for ours, plain in zip(curves(risk, event), curves(points.baseline[chosen], event), strict=True)
        )
        diagonal, rate = [(0.0, 0.0), (1.0, 1.0)], float(event.mean())
        roc.append(Series("Chance", "guide", diagonal))
        precision.append(Series(f"Chance, {rate:.1%}", "guide", [(0, rate), (1, rate)]))
        calibration = [
            Series(f"Model, bins of {LEAST_IN_A_BIN} or more", "model", reliability(risk, event), dots=True),
            Series("Perfect", "guide", diagonal),
        ]
        yield tag("h3", name)
        yield tag(
            "div",
            plot("ROC", "False positive rate", "Sensitivity", roc),
            plot("Precision-recall", "Recall", "Precision", precision),
            plot("Calibration", "Forecast risk", "Observed rate", calibration),
            class_="plots",
        )


def _burden(collected: Collected, results: Results) -> Iterator[Element]:
    def label(threshold: float) -> str:
        return f"Risk {threshold:g} or more" + (" (recommended)" if threshold == results.recommended else "")

    task = collected.task
    rows = {label(threshold): found for threshold, found in results.thresholds.items()} | results.baselines
    header = ["Alert at", "Alerts per bed-day", "True alerts", "Time in alert", "Events caught"]
    yield tag("h2", f"Alert burden of {task.risks[0]}")
    yield table(
        [*header, "Median warning"],
        ([name, *_burden_cells(found)] for name, found in rows.items()),
        marked=None if results.recommended is None else label(results.recommended),
    )
    same_min = max(task.same_alert_s, collected.every_s) / 60
    yield tag(
        "p",
        f"Scores at the threshold that are at most {same_min:g} minutes apart are one alert. It is true if "
        f"an event is under way or begins within {task.horizon} of its start. An event counts if a scored "
        f"point lies in the {task.horizon} before it, which {next(iter(rows.values())).events:,} did. It is "
        "caught if one of those points reached the threshold, and the warning runs from the earliest. "
        "An abstention catches nothing.",
    )


def _burden_cells(found: Burden) -> list[str]:
    shares = (found.true_share, found.time_in_alert, found.events_caught)
    return [
        f"{found.alerts_per_bed_day:.2f}",
        *("–" if share is None else f"{share:.1%}" for share in shares),
        "–" if found.median_warning_min is None else f"{found.median_warning_min:g} min",
    ]


def _groups(collected: Collected, results: Results) -> Iterator[Element]:
    yield tag("h2", f"{collected.task.risks[0]} by group")
    for trait, members in results.groups.items():
        sizes = collected.groups[trait]
        rows = {f"{group} (n = {len(sizes[group]):,})": judged for group, judged in members.items()}
        yield _figures(trait.capitalize(), collected.task.baseline, rows)
    if results.groups:
        yield tag("p", "n counts cases. A case is left out of a table if the data does not give its group.")
    else:
        yield tag("p", "The data gives no age, sex or unit type.")


def _abstentions(collected: Collected, results: Results) -> Iterator[Element]:
    yield tag("h2", "Abstentions")
    yield tag(
        "p", f"The model gave no forecast at {collected.abstained.total():,} of {results.points:,} points."
    )
    if reasons := collected.abstained.most_common():
        rows = ([reason, f"{count:,}", f"{count / results.points:.1%}"] for reason, count in reasons)
        yield table(["Reason", "Points", "Share"], rows)
