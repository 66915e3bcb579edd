"""A page's Python process. Each line of input is a block, and is answered by what went wrong."""

import doctest
import json
import os
import sys
import traceback
import types

from commands import agrees


class Checker(doctest.OutputChecker):
    def __init__(self, figures_vary: bool) -> None:
        self.figures_vary = figures_vary

    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        return agrees(want.replace("<BLANKLINE>", ""), got, self.figures_vary)


def run(names: dict, path: str, line: int, language: str, text: str, figures_vary: bool) -> str:
    if language == "python":
        exec(compile("\n" * (line - 1) + text, path, "exec"), names)
        return ""
    test = doctest.DocTestParser().get_doctest(text, {}, "session", path, line - 1)
    test.globs, report = names, []
    runner = doctest.DocTestRunner(Checker(figures_vary))
    outcome = runner.run(test, out=report.append, clear_globs=False)
    return "".join(report) if outcome.attempted else "the block has no `>>> `"


def main() -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[0] = os.getcwd()
    page = types.ModuleType("page")
    sys.modules["page"] = page
    for request in requests:
        try:
            failure = run(vars(page), **json.loads(request))
        except Exception:
            failure = traceback.format_exc()
        print(json.dumps(failure), file=answers, flush=True)


if __name__ == "__main__":
    main()
