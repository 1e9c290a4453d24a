import pytest

from kb.playbooks.playbook import load_playbook

PLAYBOOK = load_playbook("deterioration")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"map": 58, "hr": 120, "cvp": 2, "haemoglobin": 70}, "hypovolaemia"),
        ({"map": 58, "hr": 110, "cvp": 20, "cardiac_output": 2.8}, "pump_failure"),
        ({"map": 58, "hr": 110, "temp": 39, "cardiac_output": 8}, "vasodilation"),
        ({"map": 75, "hr": 165}, "arrhythmia"),
        ({"map": 80, "spo2": 84, "rr": 30}, "respiratory"),
    ],
)
def test_findings_rank_the_causes(values, cause):
    assessment = PLAYBOOK.assess(values)
    assert assessment.causes[0] == cause
    assert assessment.steps[:2] == ("bedside", PLAYBOOK.causes[cause].step)


def test_no_values_means_no_findings():
    assessment = PLAYBOOK.assess({})
    assert (assessment.findings, assessment.causes, assessment.steps) == ((), (), ("bedside",))
