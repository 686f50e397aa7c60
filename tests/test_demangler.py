"""The process that demangles doubtful names."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernfit.model import demangler, demangler_process


def symbol(number):
    return f"_Z1fIJLi{number}EEEvv"  # a pack, so it is doubtful


def spelling(number):
    return f"void f<{number}>()"  # as llvm-cxxfilt 22 prints it


@pytest.fixture
def helper():
    helper = demangler._Helper()
    yield helper
    helper._stop()


def run(script):
    command = [sys.executable, "-X", "dev", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    assert done.stderr == ""
    return done.stdout.splitlines()


def test_a_plain_name_needs_no_process(monkeypatch):
    monkeypatch.delattr(demangler, "_helper")
    assert demangler.demangled("_Z5plainIfEvPT_") == "void plain<float>(float*)"


def test_threads_get_their_own_answers(helper):
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(helper.ask, map(symbol, range(500))))
    assert answers == list(map(spelling, range(500)))


def test_a_process_that_was_killed_costs_no_name(helper):
    helper.ask(symbol(1))
    helper._process.kill()
    helper._process.wait()
    assert helper.ask(symbol(2)) == spelling(2)
    assert helper._process.poll() is None


def test_an_interrupted_question_leaves_no_answer_behind(helper, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    helper.ask(symbol(1))
    monkeypatch.setattr(helper._process.stdout, "readline", interrupt)
    with pytest.raises(KeyboardInterrupt):
        helper.ask(symbol(2))
    assert helper.ask(symbol(3)) == spelling(3)


@pytest.mark.parametrize("name", ["_Z3a\nbIJEEvv", "_Z3a\0bIJEEvv", "_Z3a\udc80bIJEEvv"])
def test_a_name_that_is_not_one_line_of_text(name):
    assert demangler.demangled(name) is None
    assert demangler.demangled(symbol(len(name))) == spelling(len(name))


def test_names_beyond_ascii(helper):
    assert helper.ask("_Z2éIJiEEvv") == "void é<int>()"


@pytest.mark.parametrize(
    ("owner", "attribute", "value"),
    [
        (sys, "executable", "blender"),
        (sys, "executable", "/missing/python"),
        (demangler_process, "__file__", "missing.py"),
    ],
)
def test_names_are_still_demangled_where_no_process_starts(monkeypatch, owner, attribute, value):
    monkeypatch.setattr(owner, attribute, value)
    assert demangler._Helper().ask(symbol(1)) == spelling(1)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_shares_nothing_and_exits_quietly():
    lines = run(f"""
import os, kernfit
kernfit.demangle("{symbol(0)}")
child = os.fork()
numbers = range(1000, 1300) if child else range(300)
right = all(kernfit.demangle(f"{symbol("{n}")}") == f"{spelling("{n}")}" for n in numbers)
if child:
    os.wait()
print(right)
""")
    assert lines == ["True", "True"]


def test_the_alarm_for_windows_ends_the_process():
    script = (
        "import runpy, sys, pycxxfilt; sys.platform = 'win32'; "
        f"runpy.run_path({demangler_process.__file__!r})['serve']()"
    )
    endless = f"_Z1fIJ{'i' * 9}EEv{'Dp1AIT_' * 14}{'E' * 14}"
    names = f"{symbol(1)}\n{endless}\n{symbol(2)}\n".encode()
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, input=names, capture_output=True, timeout=20)
    assert (done.stdout.decode().splitlines(), done.returncode) == (["ready", spelling(1)], 1)
