"""The planted bugs still fit the source. `tests/sim/run planted_bugs` shows that they are caught."""

import pytest

from sim.planted_bugs import BUGS, planted


@pytest.mark.parametrize("name", BUGS)
def test_bug_has_its_place(name):
    assert BUGS[name].wrong in planted(BUGS[name])
