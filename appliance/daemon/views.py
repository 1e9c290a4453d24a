"""The core's state, as the API shows it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter

from appliance.alarms.lifecycle import AlarmList
from appliance.alarms.limits import care_of, rules_for
from appliance.alarms.measures import Suspects, score_news2
from appliance.alarms.policy import AlarmPolicy
from appliance.api import messages as m
from appliance.config.model import Bed
from appliance.daemon.care import unit_of
from appliance.daemon.core import Core
from appliance.daemon.occupant import Occupant
from appliance.gate.proposal import Proposal
from appliance.tools.situation import RISK
from appliance.twin.chart import Chart
from appliance.twin.scope import out_of_scope
from appliance.twin.stay import FORECAST_LASTS_S, THEATRE_STEP_S, Scored, Stay
from drivers.clinical.phase import Phase, Setting
from drivers.clinical.reading import Validity
from drivers.clinical.record import Allergy, Item, Medication
from drivers.clinical.signals import SIGNALS
from drivers.transports.feed import Feed
from drivers.transports.settings import FeedSettings

_URGENCY = {"high": 0, "medium": 1, "low": 2}
_BOUNDS = {"<": ", under", ">": ", over"}
_LINES_SHOWN = 20
_TREND_MINUTES = 10
_VALID = Validity.VALID
_WORDS = {validity: validity.value for validity in Validity}
_LABELS = {name: signal.label for name, signal in SIGNALS.items()}
_PHASES = [phase.value for phase in Phase]
_SIGNAL_VIEWS = TypeAdapter(dict[str, m.SignalView])
_limit_view = lru_cache(maxsize=256)(m.LimitView)


def status(core: Core) -> m.Status:
    return m.Status(**dict(unit_view(core)), beds=[bed_view(core, bed) for bed in core.config.beds])


def unit_view(core: Core) -> m.UnitView:
    return m.UnitView(
        simulated=core.simulated,
        feeds=[feed_view(feed, settings, core.now()) for feed, settings in core.feeds],
        workers=[
            m.WorkerView(
                name=w.name,
                pid=w.pid,
                state=w.state,
                model=w.health.model,
                detail=w.detail or w.health.device,
            )
            for w in (core.analysis, core.language)
            if w.state != "disabled"
        ],
        faults=_alarms(core.faults, core.clock.now()),
        proposals=_proposals(core, None),
        phases=_PHASES,
        counts=m.Counts(
            readings=core.monitoring.readings,
            alarms=core.alarms_raised,
            forecasts=sum(each.made for each in core.forecasters),
            agent_cycles=core.thinking.cycles,
            model_tokens=core.thinking.tokens,
            proposals=core.proposals_asked,
            audit_records=core.journal.audit_records,
        ),
    )


def bed_view(core: Core, bed: Bed) -> m.BedView:
    occupant = core.monitoring.occupants.get(bed.name)
    if occupant is None:
        return m.BedView(bed=bed.name, setting=bed.setting)
    stay = occupant.stay
    suspects, care = occupant.watch.artefacts.suspects(), care_of(stay)
    out = out_of_scope(stay, core.config)
    news2 = score_news2(stay, core.config, suspects)
    return m.BedView(
        bed=bed.name,
        setting=bed.setting,
        stay=stay.id,
        patient=stay.identity.patient,
        phase=stay.phase,
        simulated=stay.simulated,
        rival_patients=stay.identity.rivals(stay.now),
        ask_same_patient=stay.identity.unsure,
        suggested_phase=occupant.watch.bypass.suggestion(stay.now, core.config.patterns),
        limits=_limits(stay, core.config),
        suspended_s=round(care.suspended_until - stay.now, 1) if stay.now < care.suspended_until else None,
        comfort_care=care.comfort,
        record=_record(occupant),
        signals=_signals(stay, suspects),
        news2=m.News2View(low=news2.low, high=news2.high, missing=list(news2.missing)),
        risk=_risk(stay, out),
        theatre_risk=_theatre_risk(stay, out),
        alarms=_alarms(occupant.watch.alarms, stay.now),
        proposals=_proposals(core, stay.id),
    )


def bed_alarms(occupant: Occupant) -> m.BedAlarms:
    stay = occupant.stay
    return m.BedAlarms(bed=stay.bed, stay=stay.id, alarms=_alarms(occupant.watch.alarms, stay.now))


def feed_view(feed: Feed, settings: FeedSettings, now: float) -> m.FeedView:
    health = feed.health
    return m.FeedView(
        name=feed.name,
        protocol=settings.protocol,
        silence_s=settings.silence_s,
        connected=health.connected,
        detail=health.detail,
        frames=health.frames,
        rejected=health.rejected,
        last_rejection=health.last_rejection,
        bytes_received=health.bytes_received,
        last_good_age_s=None if health.last_good is None else round(max(0.0, now - health.last_good), 1),
        clock_drift_s=None if health.clock_drift_s is None else round(health.clock_drift_s, 1),
    )


def _signals(stay: Stay, suspects: Suspects) -> dict[str, m.SignalView]:
    """Validated in one call, which is several times quicker than a model for each."""
    views, now, validity_of = {}, stay.now, stay.vitals.validity
    for name, track in stay.vitals.tracks.items():
        _, value, unit, _, source, _, _, code = track.reading
        validity = validity_of(track, now)
        if name in suspects and validity is _VALID:
            validity = Validity.QUESTIONABLE
        views[name] = {
            "value": value if validity is _VALID else None,
            "unit": unit,
            "age_s": int((now - track.measured) * 10 + 0.5) / 10,
            "validity": _WORDS[validity],
            "source": source,
            "label": _LABELS.get(name, name) + _BOUNDS.get(code[:1], ""),
        }
    return _SIGNAL_VIEWS.validate_python(views)


def _risk(stay: Stay, out: str | None) -> m.RiskView:
    fields = _forecast(stay.forecasts[-1] if stay.forecasts else None, stay, FORECAST_LASTS_S, out)
    return m.RiskView(**fields, recent_6h=[] if out else stay.risks(RISK))


def _theatre_risk(stay: Stay, out: str | None) -> m.TheatreRiskView | None:
    if stay.setting is not Setting.THEATRE:
        return None
    fields = _forecast(stay.theatre_forecast, stay, 3 * THEATRE_STEP_S, out)
    pressures = stay.theatre.window(stay.now).minutes[-_TREND_MINUTES:]
    return m.TheatreRiskView(**fields, pressure_by_minute=[value and round(value) for value in pressures])


def _forecast(scored: Scored | None, stay: Stay, lasts_s: float, out: str | None) -> dict[str, Any]:
    """One from before the patient went out of scope, such as onto bypass, is not shown."""
    if out or scored is None or stay.now >= scored.at + lasts_s:
        reason = out or ("no forecast yet" if scored is None else "the last forecast is out of date")
        return {"risks": {}, "reason": reason, "age_s": None}
    names = ("risks", "reason", "intervals", "drivers", "possible_artefact")
    return {name: getattr(scored, name) for name in names} | {"age_s": round(stay.now - scored.at, 1)}


def _alarms(alarms: AlarmList, now: float) -> list[m.AlarmView]:
    return [
        m.AlarmView(
            id=alarm.id,
            rule=alarm.cause.rule,
            kind=alarm.cause.kind,
            priority=alarm.cause.priority,
            text=alarm.cause.text,
            state=alarm.state,
            age_s=round(now - alarm.raised, 1),
            sounds=alarm.sounds,
        )
        for alarm in sorted(
            alarms.shown.values(), key=lambda a: (a.cause.kind == "monitor", _URGENCY[a.cause.priority])
        )
    ]


def _limits(stay: Stay, policy: AlarmPolicy) -> list[m.LimitView]:
    rules, standard, views = rules_for(stay, policy), policy.by_phase[stay.phase], []
    for name, rule in policy.rules.items():
        if rule.settable is not None:
            by_phase = standard.get(name) is not rule
            views.append(
                _limit_view(
                    rule=name,
                    text=rule.text,
                    comparison=rule.raise_when.comparison,
                    limit=rules[name].raise_when.number if name in rules else None,
                    unit=unit_of(rule.measure, policy),
                    origin="phase" if by_phase else "standard" if rules[name] is rule else "patient",
                )
            )
    return views


def _record(occupant: Occupant) -> m.RecordView:
    if occupant.record_view is None:
        occupant.record_view = _record_view(occupant.chart)
    return occupant.record_view


def _record_view(chart: Chart) -> m.RecordView:
    def lines(
        items: Mapping[str, Item], most: int | None = _LINES_SHOWN, status: str = "active"
    ) -> list[str]:
        wanted = [item for item in reversed(list(items.values())) if item.status in ("active", status)]
        more = [f"and {len(wanted) - most} more"] if most is not None and len(wanted) > most else []
        return [*map(_line, wanted[:most]), *more]

    return m.RecordView(
        name=chart.name,
        allergies=lines(chart.allergies, most=None),
        conditions=lines(chart.conditions),
        orders=lines(chart.orders),
        prescriptions=lines(chart.prescriptions),
        administrations=lines(chart.administrations, status="completed"),
    )


def _line(item: Item) -> str:
    parts = [item.text or item.code or item.id]
    if isinstance(item, Allergy):
        parts += [item.reaction, item.severity]
    if isinstance(item, Medication):
        dose = "" if item.dose is None else f"DOSE {item.dose:,.6f}".rstrip("0").rstrip(".") + f" {item.unit}"
        parts += [dose.rstrip(), item.route]
    return ", ".join(filter(None, parts))


def _proposals(core: Core, stay: str | None) -> list[m.ProposalView]:
    return [proposal_view(core, proposal) for proposal in core.gate.of(stay)]


def proposal_view(core: Core, proposal: Proposal) -> m.ProposalView:
    action_type, subject = core.gate.runner.actions[proposal.kind].type, proposal.subject
    return m.ProposalView(
        id=proposal.id,
        revision=proposal.revision,
        bed=subject.bed if subject else None,
        patient=subject.patient if subject else None,
        what=proposal.what,
        why=proposal.why,
        text=proposal.text,
        editable={name: str(proposal.action[name]) for name in action_type.editable},
        roles=list(action_type.roles),
        expires_in_s=round(proposal.deadline - core.clock.now()),
        quiet=proposal.quiet,
        has_model_view=proposal.has_model_view,
    )
