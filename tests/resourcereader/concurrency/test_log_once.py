import logging

import pytest

from resourcereader.concurrency.log_once import LogOnce

log = logging.getLogger(__name__)


@pytest.mark.parametrize(("rewordings", "logged"), [(True, "a b other a"), (False, "a other a")])
def test_a_condition_is_logged_when_it_begins_and_again_once_it_was_over(caplog, rewordings, logged):
    warn = LogOnce(log, rewordings=rewordings)
    for message in "aabb":
        warn(message)
    warn("other", about="another subject")
    assert (warn.over(), warn.over(), warn("a")) == (True, False, True)
    assert caplog.messages == logged.split()


def test_of_a_set_of_conditions_only_the_new_ones_are_logged(caplog):
    warn = LogOnce(log)
    for messages in ("ab", "bc", "ac"):
        warn.only(messages)
    assert caplog.messages == list("abca")
