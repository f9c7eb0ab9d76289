import pytest

from umbel.columns.kinds import kind_of
from umbel.core.kinds import Kind
from umbel.lazy.opening import lazy


@pytest.mark.parametrize("minutes", [range(31, 35), range(5, 50)])
def test_times_that_would_pass_for_years_or_serial_numbers_are_measurements(tmp_path, minutes):
    (tmp_path / "race.csv").write_text("time,x\n" + "".join(f"0:{minute:02}:10,1.5\n" for minute in minutes))
    assert kind_of(lazy(tmp_path / "race.csv").as_table().column("time")).kind == Kind.MEASUREMENT
