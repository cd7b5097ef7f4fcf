import random

import pytest

from resourcereader_agent.forecast.history import KEPT, History
from resourcereader_agent.forecast.peak import Forecast
from resourcereader_agent.forecast.score import Score

HOUR, DAY = 3600, 86_400


def after(usage_at, seconds, resource="cpu", horizon=HOUR):
    forecast = Forecast(resource, horizon, History())
    for time in range(0, seconds + 1, 600):
        expected = forecast.add(time, usage_at(time))
    return forecast, expected


@pytest.mark.parametrize("resource", ["cpu", "memory"])
def test_a_peak_counts_fully_at_first_and_fades_once_its_owner_has_left(resource):
    def once(time):
        return 900 if time == DAY else 100

    seen = [after(once, DAY + later, resource)[1] for later in (HOUR, 2 * DAY, 30 * DAY)]
    assert seen[0] == 900 > seen[1] > seen[2] == 100


def test_a_nightly_job_is_expected_before_it_starts_and_not_by_day():
    def nightly(time):
        return 900 if time % DAY // HOUR == 2 else 100

    before, by_day = (after(nightly, 20 * DAY + hour * HOUR)[1] for hour in (1, 18))
    assert (before > 500, by_day) == (True, 100)


@pytest.mark.parametrize("jump", [-400 * DAY, -HOUR, 3 * DAY, 4000 * DAY])
def test_a_gap_or_a_jump_of_the_clock_forgets_no_recent_peak_and_stays_bounded(jump):
    forecast, _ = after(lambda time: 900 if time == 500 * DAY else 100, 500 * DAY, "memory")
    assert forecast.add(500 * DAY + jump, 100) == 900
    assert len(forecast.history.peaks) == KEPT


def test_the_score_is_that_of_looking_ahead_from_each_loan():
    rng, score = random.Random(17), Score(5)
    samples = [
        (time, rng.randint(0, 50), rng.randint(30, 200)) for time in sorted(rng.sample(range(3000), 2000))
    ]
    for time, loan, room in samples:
        score.observe(time, room)
        score.lend(time, loan)
    broken = [
        loan
        for at, (time, loan, _) in enumerate(samples)
        if any(later <= time + 5 and loan >= room for later, _, room in samples[at + 1 : at + 7])
    ]
    assert (score.lent, score.broken) == (sum(each[1] for each in samples), sum(broken))
    assert broken


@pytest.mark.parametrize("resource", ["cpu", "memory"])
@pytest.mark.parametrize("gap", [13, 30, 167, 168, 1400])
def test_a_gap_does_not_make_a_recent_peak_old(resource, gap):
    forecast, _ = after(lambda time: 900 if time // HOUR % 4 == 0 else 100, 2 * DAY - HOUR, resource)
    assert forecast.add(2 * DAY + gap * HOUR, 100) > 400
