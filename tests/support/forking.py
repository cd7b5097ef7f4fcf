"""For `--quick`: starts our commands as forks of a process that has already imported them.

Each is still a process of its own, with real sockets and signals, but saves a second of imports.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path

from lab.processes import Process
from lab.server import COMMAND, Daemon
from resourcereader.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")


def switch_on():
    # As `main` does, before gRPC is imported.
    os.environ.update(GRPC_VERBOSITY="NONE", GRPC_ENABLE_FORK_SUPPORT="0")
    commands = [each.module for each in entry_points(group="resourcereader.commands")]
    _CONTEXT.set_forkserver_preload([__name__, *commands])
    Daemon.launch = staticmethod(_launch)


def is_on():
    return Daemon.launch is _launch


def run(command, *, cwd=None, **options):
    """Like `subprocess.run` with text captured. Of its options, only `cwd` and `input`."""
    with tempfile.TemporaryDirectory() as folder:
        given, out, err = (Path(folder, name) for name in ("in", "out", "err"))
        given.write_text(options.get("input") or "")
        child = _Fork(command, given, out, err, cwd)
        try:
            return subprocess.CompletedProcess(command, child.wait(60), out.read_text(), err.read_text())
        finally:
            child.kill()


def _launch(command, log, env):
    """Another environment may hold other plugins, which only a new interpreter would find."""
    return Process.launch(command, log, env) if env else _Fork(command, os.devnull, log, log, None)


class _Fork:
    """The parts of `subprocess.Popen` that tests use."""

    def __init__(self, command, stdin, stdout, stderr, cwd):
        setting = (list(command[len(COMMAND) :]), stdin, stdout, stderr, cwd, dict(os.environ))
        self._process = _CONTEXT.Process(target=_be_the_command, args=setting)
        self._process.start()
        self.args, self.pid = command, self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _be_the_command(arguments, stdin, stdout, stderr, cwd, environment):
    os.dup2(os.open(stdin, os.O_RDONLY), sys.stdin.fileno())
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), number)
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    main()
