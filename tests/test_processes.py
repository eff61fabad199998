"""Fork, joblib and Ctrl-C. Each scenario has a process of its own, so a hang fails alone."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import mixcit

SETUP = """
import os, signal, threading
import numpy as np
import mixcit

table = np.random.default_rng(0).normal(size=(3000, 8)).cumsum(axis=1)
queries = [(0, j, [1, 2]) for j in range(3, 8)]
tester = mixcit.CITester(table, workers=2)
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(script):
    done = subprocess.run(
        [sys.executable, "-c", SETUP + script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr


@posix
def test_a_forked_child_carries_on_after_parallel_work():
    run("""
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

expected = list(mixcit.CITester(table, workers=2).test_many(queries))
tester.test_many(queries[:2])
if (child := os.fork()) == 0:
    os._exit(list(tester.test_many(queries)) != expected)
assert os.waitpid(child, 0)[1] == 0
with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
    assert list(tester.test_many(queries, executor=pool)) == expected
""")


def test_threads_that_share_a_tester_wait_for_its_fits_without_deadlock():
    run("""
from concurrent.futures import ThreadPoolExecutor

long = np.random.default_rng(0).normal(size=(20_000, 7))
long[:, 3:] += np.sin(2 * long[:, :1]) * long[:, 1:2]
questions = [(3, 4 + k % 3, [0, 1, 2]) for k in range(6)]
expected = [mixcit.ci_test(*question, data=long, workers=1) for question in questions]
with ThreadPoolExecutor(6) as pool:
    for _ in range(20):
        shared = mixcit.CITester(long, workers=4)
        assert list(pool.map(lambda question: shared.test(*question), questions)) == expected
""")


def test_joblib_processes():
    run("""
from joblib import Parallel, delayed

expected = list(tester.test_many(queries))
assert Parallel(2)(delayed(tester.test)(*query) for query in queries) == expected
""")


@posix
@pytest.mark.parametrize(
    "call",
    [
        "tester.test_many(endless)",
        "tester.test_many(endless, executor=ThreadPoolExecutor(2))",
        "mixcit.discover(table.cumsum(axis=1), resamples=10_000)",
    ],
)
def test_ctrl_c_ends_a_batch_and_leaves_the_tester_usable(call):
    # The batch would outlast the time-out, as would the executor's queue if it were not cancelled.
    run(f"""
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, islice

table = np.random.default_rng(0).normal(size=(20_000, 40))
tester = mixcit.CITester(table)
endless = [(0, 1, z) for z in islice(combinations(range(2, 40), 4), 20_000)]
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {call}
except KeyboardInterrupt:
    assert tester.test(*endless[0]) == mixcit.ci_test(*endless[0], data=table)
else:
    raise SystemExit("not interrupted")
""")


@posix
def test_ctrl_c_ends_the_command_without_a_traceback():
    script = "import mixcit.cli.commands; print(flush=True); raise SystemExit(mixcit.cli.main())"
    command = [sys.executable, "-c", script, "select", "-", "-y", "a"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.readline()
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(b"a,b\n" * 100_000)
        process.stdin.flush()
        process.send_signal(2)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_a_column_is_copied_before_other_threads_can_change_it():
    values, done = np.zeros(2_000_000, np.uint64), threading.Event()
    ends, step = memoryview(values)[:: len(values) - 1], np.ones(2, np.uint64)

    def write():
        while not done.is_set():
            np.add(step, 1, out=step)
            ends[:] = memoryview(step)  # both at once, under the GIL

    writer = threading.Thread(target=write)
    writer.start()
    try:
        levels = {mixcit.column_types({"a": values}, categorical="a")[0].levels for _ in range(5)}
    finally:
        done.set()
        writer.join()
    assert max(levels) == 2
