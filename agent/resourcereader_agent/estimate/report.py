"""One page with the estimate and its plots, which loads nothing from elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2

from resourcereader_agent.estimate.summary import UNITS, Summary, moment

WIDTH, HEIGHT = 720, 180


@dataclass(frozen=True)
class _Plot:
    unit: str
    top: float
    bands: Mapping[str, str]
    """The outline of each, from the back to the front."""


def report_html(summary: Summary) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    replay = summary.replay
    plots = {name: _plot(name, timeline) for name, timeline in replay.timeline.items() if len(timeline) > 1}
    dates = [moment(each)[:16].replace("T", " ") for each in replay.usage.span]
    return pages.get_template("report.html").render(
        summary=summary, plots=plots, dates=dates, width=WIDTH, height=HEIGHT
    )


def _plot(resource: str, timeline: Mapping[int, Sequence[float]]) -> _Plot:
    (unit, size), times = UNITS[resource], sorted(timeline)
    top = max(max(allocatable, used + lent) for allocatable, used, lent in timeline.values()) or 1

    def outline(*places: int) -> str:
        lefts = (WIDTH * (time - times[0]) / (times[-1] - times[0]) for time in times)
        tops = (HEIGHT * (1 - sum(timeline[time][each] for each in places) / top) for time in times)
        points = map("{:.1f},{:.1f}".format, lefts, tops)
        return f"0,{HEIGHT} {' '.join(points)} {WIDTH},{HEIGHT}"

    return _Plot(unit, top / size, {"kept": outline(0), "lent": outline(1, 2), "used": outline(1)})
