"""These tests run real children. `exec` stands in for the function that a child calls."""

import subprocess
import sys
from functools import partial

import psutil
import pytest

from tactful.errors import TactfulError
from tactful.process import child_process

PRINTS_ITS_PID = "import os, time\nwhile True: print(os.getpid(), flush=True); time.sleep(0.05)"


def code(source):
    return partial(exec, source, {})


def test_lines_come_back_and_much_error_output_blocks_nothing():
    lines = []
    source = "import sys; sys.stderr.write('x' * 10**6); print('one'); print('two')"
    child_process.run(code(source), lines.append, max_memory=2**30)
    assert lines == [b"one\n", b"two\n"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("from tactful.errors import Invalid; raise Invalid('no good')", "no good"),
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("import os; os._exit(3)", "exit status 3"),
    ],
)
def test_a_failure_names_its_cause(source, cause):
    with pytest.raises(TactfulError, match=f"^cannot work: {cause}$"):
        child_process.run(code(source), error_prefix="cannot work: ")


@pytest.mark.parametrize(
    "source", ["import time; held = b'x' * 2**27; time.sleep(60)", "raise MemoryError"]
)
def test_a_lack_of_memory_is_told_apart(source):
    with pytest.raises(child_process.OutOfMemory):
        child_process.run(code(source), max_memory=2**26)


@pytest.mark.parametrize("max_memory", [None, 2**30])
def test_an_exception_in_the_parent_kills_the_child(max_memory):
    def stop(line):
        raise InterruptedError(int(line))

    source = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    with pytest.raises(InterruptedError) as raised:
        child_process.run(code(source), stop, max_memory=max_memory)
    assert not psutil.pid_exists(raised.value.args[0])


def test_a_child_that_prints_ends_with_its_parent():
    script = (
        "from functools import partial; from tactful.process import child_process\n"
        f"call = partial(exec, {PRINTS_ITS_PID!r})\n"
        "child_process.run(call, lambda line: print(int(line), flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    _, alive = psutil.wait_procs([child], timeout=10)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def test_the_working_folder_cannot_replace_a_module(tmp_path, monkeypatch):
    (tmp_path / "psutil.py").write_text("raise SystemExit('the wrong psutil')")
    monkeypatch.chdir(tmp_path)
    child_process.run(code("pass"))
