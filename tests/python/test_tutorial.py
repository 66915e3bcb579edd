"""The sessions in docs/scheduling.md, whose output must be as it is shown."""

import doctest
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "scheduling.md"


def test_the_tutorial_runs_as_written():
    text = TUTORIAL.read_text().replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, TUTORIAL.name, str(TUTORIAL), 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (outcome.failed, outcome.attempted) == (0, text.count(">>> "))
