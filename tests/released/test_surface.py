"""Nothing that was released goes away, and nothing is released without a use in the program."""

import re
from pathlib import Path

from tests.released import surface


def entries(found):
    return {(name,) for name in found} | {(n, *item) for n in found for item in found[n].items()}


def test_every_recorded_name_argument_and_flag_remains():
    assert entries(surface.recorded()) - entries(surface.current()) == set()


def test_the_record_is_complete():
    """If the addition is deliberate, run `python -m tests.released.surface`."""
    assert entries(surface.current()) - entries(surface.recorded()) == set()


def test_the_program_uses_all_of_it():
    text = "".join(path.read_text() for path in Path(__file__).parent.glob("test_program*.py"))
    words = set(re.findall(r"-[-\w]+|\w+", text))
    names = {re.split("[. ]", name)[-1] for name in surface.recorded()}
    arguments = {argument for taken in surface.recorded().values() for argument in taken}
    assert (names | arguments) - words == set()
