"""A pool of worker processes.

`multiprocessing` would either fork a caller that has threads, or import the caller's main script
again and so demand a `__main__` guard. Here a worker is a fork only where that is safe, which saves
its imports, and otherwise a fresh interpreter that runs nothing of the caller's.
"""

import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import IO

import msgspec
from msgspec import Struct

from kernfit.formats.blob import Part
from kernfit.model.kernel import Skipped
from kernfit.scan.task import Outcome, Task
from kernfit.scan.worker import pack, receive, send, serve, unpack

_START = "import sys; sys.path[:] = sys.argv[1:]; from kernfit.scan.worker import main; main()"
_PIPE_BYTES = 1 << 20


class _Worker(Struct):
    tasks: IO[bytes]
    answers: IO[bytes]
    kill: Callable[[], object]
    wait: Callable[[], int]
    status: int | None = None

    def dismiss(self) -> None:
        with suppress(OSError, ValueError):
            send(self.tasks, b"")
            receive(self.answers)

    def stop(self) -> int:
        if self.status is None:
            self.kill()
            for pipe in (self.tasks, self.answers):
                with suppress(OSError):
                    pipe.close()
            self.status = self.wait()
        return self.status


class Pool:
    """A thread for each worker carries tasks to it and answers back."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: list[_Worker] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._threads = ThreadPoolExecutor(size)
        self._closing = False
        for _ in range(size):
            self._add(_fork(self._workers) if _can_fork() else _spawn())

    def submit(self, task: Task) -> "Future[bytes]":
        return self._threads.submit(self._exchange, task)

    @staticmethod
    def outcomes(future: "Future[bytes]") -> list[Outcome]:
        # Decoded only now, since waiting results take far less memory as bytes.
        return unpack(future.result())

    def close(self) -> None:
        self._closing = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._idle.qsize() == self._size:
            self._threads.shutdown()
            for worker in self._workers:
                worker.dismiss()
        for worker in self._workers:
            if worker.status is None:
                worker.kill()  # which frees a thread that waits for it
        self._threads.shutdown()
        for worker in self._workers:
            worker.stop()

    def _add(self, worker: _Worker) -> None:
        _enlarge(worker.answers)
        self._workers.append(worker)
        self._idle.put(worker)

    def _exchange(self, task: Task) -> bytes:
        worker, answer = self._idle.get(), None
        with suppress(OSError, ValueError):
            send(worker.tasks, msgspec.msgpack.encode(task))
            answer = receive(worker.answers)
        if answer is not None or self._closing:
            self._idle.put(worker)
            return answer or b""
        reason = f"a worker process died (status {worker.stop()}); try again with one job"
        try:
            self._add(_spawn())
        except OSError:
            self._idle.put(worker)  # later tasks then fail like this one, and none waits for ever
        return pack(
            [
                Skipped(origin=item.origin, reason=reason, damaged=True)
                if isinstance(item, Part)
                else item
                for item in task.items
            ]
        )


def _can_fork() -> bool:
    """Only with no other thread, native ones included, can no lock be copied while it is held."""
    with suppress(OSError):
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    return False


def _fork(siblings: list[_Worker]) -> _Worker:
    if sys.platform != "linux":
        return _spawn()
    (task_out, task_in), (answer_out, answer_in) = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            # A copy of the parent's ends would keep a worker alive after the parent has gone.
            inherited = [pipe.fileno() for w in siblings for pipe in (w.tasks, w.answers)]
            for descriptor in (task_in, answer_out, *inherited):
                os.close(descriptor)
            serve(task_out, answer_in)
        finally:
            os._exit(1)  # never back into the caller's code, nor through its exit handlers
    os.close(task_out)
    os.close(answer_in)

    def kill() -> None:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    def wait() -> int:
        with suppress(ChildProcessError):  # a caller may ignore SIGCHLD
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return 0

    return _Worker(os.fdopen(task_in, "wb"), os.fdopen(answer_out, "rb"), kill, wait)


def _spawn() -> _Worker:
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-c", _START, *map(os.fspath, sys.path)]
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    assert process.stdin
    assert process.stdout
    return _Worker(process.stdin, process.stdout, process.kill, process.wait)


def _enlarge(pipe: IO[bytes]) -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # a system may allow less; that costs only speed
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
