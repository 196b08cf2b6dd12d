import sys

import pytest

from wsh.runs.unneeded import without_unneeded_libraries

STEPS = """
    - {source: src, file: in.csv, columns: {id: integer}}
    - {%s}
    - {target: out, file: out.csv}
"""


@pytest.fixture
def stand_in(scratch, monkeypatch):
    scratch.write("libraries/pandas.py", "STAND_IN = True\n")
    monkeypatch.syspath_prepend(scratch.root / "libraries")
    monkeypatch.setitem(sys.modules, "pandas", None)
    del sys.modules["pandas"]
    return lambda: __import__("pandas").STAND_IN


def test_pandas_is_hidden_only_while_the_project_runs(scratch, stand_in):
    scratch.define(STEPS % "filter: fil, condition: id > 0")
    with without_unneeded_libraries(scratch.load()), pytest.raises(ModuleNotFoundError):
        stand_in()
    assert stand_in()


def test_a_python_step_may_import_pandas(scratch, stand_in):
    scratch.write("own.py", "def each(row):\n    return {}\n")
    scratch.define(STEPS % "python: py, file: own.py, function: each")
    with without_unneeded_libraries(scratch.load()):
        assert stand_in()
