import asyncio
import os
import sys

import pytest

from runtime.shell import Script
from runtime.shell_quoting import UnsafePlaceError

VALUE = "a  b'\"; touch hit $(touch hit) `touch hit` * \\ $$x\nEOF\nz"


def script(text):
    return Script.written(text, lambda each: (VALUE, 3) if each.startswith("$$x") else None)


@pytest.mark.parametrize(
    "text",
    [
        "printf %s $$x",
        'printf %s "$$x"',
        "printf %s '$$x'",
        "# it's a comment\nprintf %s $$x",
        'printf %s "$(printf %s $$x)"',
        'printf %s "$(printf %s "$(printf %s \'$$x\')")"',
        'printf %s "`printf %s $$x`"',
        'printf %s "$(case a in a) printf %s $$x;; esac)"',
        "cat <<EOF\n$$x\nEOF",
        "cat <<-EOF\n\t$(printf %s $$x)\n\tEOF",
        ": <<'A' <<B\nit's\nA\n\"\nB\nprintf %s $$x",
        ': $((1 << (2))) ${HOME#"/"}; own=$$x; printf %s "$own"',
        "sh -c 'printf %s \"$1\"' sh $$x",
    ],
)
async def test_a_value_stays_text(text, tmp_path):
    said = bytearray()
    assert await script(text).run(tmp_path, said.extend) == 0
    assert said.decode().removesuffix("\n") == VALUE
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "echo $((1 + ($$x)))",
        "echo $(($(echo $$x)))",
        "echo ${A:-$$x}",
        "cat <<'EOF'\n$$x\nEOF",
        "echo `echo \\`echo $$x\\``",
        "eval echo $$x",
        'true; bash -ec "echo $$x"',
    ],
)
def test_other_places_are_refused(text):
    with pytest.raises(UnsafePlaceError, match="cannot stay text"):
        script(text)


def test_deep_nesting_is_refused():
    with pytest.raises(UnsafePlaceError, match="nests"):
        script("$(" * 1000)


@pytest.mark.parametrize("ending", ["cancelled", "killed"])
async def test_a_commands_children_end_with_it(tmp_path, ending):
    os.mkfifo(tmp_path / "alive")
    text = "sleep 100 > alive & wait"
    if ending == "cancelled":
        end = asyncio.create_task(script(text).run(tmp_path, len)).cancel
    else:
        code = f"import uvloop, runtime.shell as s; uvloop.run(s.Script({text!r}, {{}}).run({str(tmp_path)!r}, len))"
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", code)
        end = process.kill
    with await asyncio.to_thread((tmp_path / "alive").open) as alive:
        end()
        assert await asyncio.wait_for(asyncio.to_thread(alive.read), 30) == ""
    if ending == "killed":
        await process.wait()
