"""The core's state, as the API shows it."""

from appliance.alarms.lifecycle import AlarmList
from appliance.alarms.measures import score_news2
from appliance.api import messages as m
from appliance.config.model import Bed
from appliance.daemon.core import Core
from appliance.tools.situation import RISK
from appliance.twin.stay import Stay
from drivers.clinical.phase import Phase
from drivers.clinical.reading import Validity
from drivers.clinical.signals import SIGNALS
from drivers.transports.feed import Feed

_URGENCY = {"high": 0, "medium": 1, "low": 2}


def status(core: Core) -> m.Status:
    return m.Status(**dict(unit_view(core)), beds=[bed_view(core, bed) for bed in core.config.beds])


def unit_view(core: Core) -> m.UnitView:
    return m.UnitView(
        simulated=core.simulated,
        feeds=[_feed(feed, settings.protocol) for feed, settings in core.feeds],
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
        phases=list(Phase),
        counts=m.Counts(
            readings=core.monitoring.readings,
            alarms=core.alarms_raised,
            forecasts=core.forecasting.made,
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
    news2 = score_news2(stay, core.config)
    return m.BedView(
        bed=bed.name,
        setting=bed.setting,
        stay=stay.id,
        patient=stay.identity.patient,
        phase=stay.phase,
        simulated=stay.simulated,
        rival_patients=stay.identity.rivals(stay.now),
        signals=_signals(stay),
        news2=m.News2View(low=news2.low, high=news2.high, missing=list(news2.missing)),
        risk=_risk(stay),
        alarms=_alarms(occupant.watch.alarms, stay.now),
        proposals=_proposals(core, stay.id),
    )


def _feed(feed: Feed, protocol: str) -> m.FeedView:
    health = feed.health
    return m.FeedView(
        name=feed.name,
        protocol=protocol,
        connected=health.connected,
        detail=health.detail,
        frames=health.frames,
        rejected=health.rejected,
        last_rejection=health.last_rejection,
    )


def _signals(stay: Stay) -> dict[str, m.SignalView]:
    views = {}
    for name, track in stay.vitals.tracks.items():
        validity = stay.vitals.validity(track, stay.now)
        views[name] = m.SignalView(
            value=track.reading.value if validity is Validity.VALID else None,
            unit=track.reading.unit,
            age_s=round(stay.now - track.measured, 1),
            validity=validity,
            source=track.reading.source,
            label=SIGNALS[name].label if name in SIGNALS else name,
        )
    return views


def _risk(stay: Stay) -> m.RiskView:
    scored = stay.forecast()
    if scored is None:
        reason = "the last forecast is out of date" if stay.forecasts else "no forecast yet"
        return m.RiskView(risks={}, reason=reason, age_s=None, recent_6h=[])
    age = round(stay.now - scored.at, 1)
    return m.RiskView(risks=scored.risks, reason=scored.reason, age_s=age, recent_6h=stay.risks(RISK))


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
        )
        for alarm in sorted(alarms.shown.values(), key=lambda alarm: _URGENCY[alarm.cause.priority])
    ]


def _proposals(core: Core, stay: str | None) -> list[m.ProposalView]:
    views = []
    for proposal in core.gate.of(stay):
        action_type, subject = core.gate.runner.actions[proposal.kind].type, proposal.subject
        views.append(
            m.ProposalView(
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
        )
    return views
