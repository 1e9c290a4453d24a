from drivers.protocols.hl7.times import read_times


def test_a_date_alone_is_as_late_as_its_message_allows():
    times = read_times(["20260301", "20260228", "20260301143000"], coarse=True)
    assert times["20260301"] == times["20260301143000"]
    assert times["20260301"] - times["20260228"] == 86_400 + 14.5 * 3600
