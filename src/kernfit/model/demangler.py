"""LLVM's demangler, kept from the names that would take the process down with it.

It recurses without a limit, and it spells out back-references, template parameters and packs, each
of which can multiply the text: 130 characters can stand for terabytes. Only the demangler can tell
such a name from a real one, so any that might be one goes to a process that can be lost.
"""

import atexit
import os
import re
import sys
from contextlib import suppress
from functools import cache, lru_cache
from threading import Lock
from typing import TYPE_CHECKING

import pycxxfilt

from kernfit.model import demangler_process
from kernfit.model.demangler_process import attempt
from kernfit.model.interpreter import can_start_python

if TYPE_CHECKING:
    from subprocess import Popen

_LONGEST_NAME = 1 << 14
# The end of each S_, S0_, T_ and the like. Part of an identifier may match too, which does no harm.
_REFERENCE = re.compile(r"[0-9A-Z]_")
# Rust's references, a pack, and a conversion operator, whose parameters refer forwards.
_MAY_MORE_THAN_DOUBLE = re.compile(r"^_R|J|cv")


@lru_cache(maxsize=16)  # a name is often asked for twice in a row
def demangled(name: str) -> str | None:
    if len(name) > _LONGEST_NAME or not name.isprintable():
        return None
    return (attempt(name) if _is_surely_small(name) else _helper(os.getpid()).ask(name)) or None


def _is_surely_small(name: str) -> bool:
    """Without references the text is at most quadratic, and each at most doubles it."""
    if len(name) > 1024 or _MAY_MORE_THAN_DOUBLE.search(name):
        return False
    return len(name) ** 2 << len(_REFERENCE.findall(name)) <= 1 << 26


class _Helper:
    """Started on first use, and again after a name has ended it."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._lock = Lock()
        self._can_start = can_start_python()
        atexit.register(self._stop)

    def ask(self, name: str) -> str:
        with self._lock:
            for _ in range(2):  # it may have ended for another cause, such as Ctrl-C
                try:
                    if not (self._process or self._start()):
                        return attempt(name)
                    if answer := self._exchange(name.encode() + b"\n"):
                        return answer[:-1].decode()
                except BaseException:
                    self._stop()  # or its answer would be taken for the next name's
                    raise
            return ""

    def _start(self) -> bool:
        from subprocess import DEVNULL, PIPE, Popen

        if self._can_start:
            packages = os.path.dirname(pycxxfilt.__path__[0])
            command = [sys.executable, "-P", "-S", demangler_process.__file__, packages]
            with suppress(OSError):  # which may pass, unlike a program that does not greet
                self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
                self._can_start = bool(self._exchange(b""))
        return self._process is not None

    def _exchange(self, request: bytes) -> bytes:
        """A whole line, or nothing once the process has ended."""
        assert self._process
        assert self._process.stdin
        assert self._process.stdout
        with suppress(OSError):
            self._process.stdin.write(request)
            self._process.stdin.flush()
            if (line := self._process.stdout.readline()).endswith(b"\n"):
                return line
        self._stop()
        return b""

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


@cache
def _helper(pid: int) -> _Helper:
    """One for each process: a fork must not share its parent's pipes."""
    return _Helper()
