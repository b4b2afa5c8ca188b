"""An engine in a process of its own, which runs only while it is answering."""

import json
import select
import signal
import subprocess
import sys
from typing import Any, Self

from benchmarks.workspace import BUILD, ROOT, environment, peers_python

_PATIENCE_SECONDS = 900
#: Paddle has no arena on the CPU, and pays for fresh pages on each call unless glibc keeps what it frees.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}


class EngineFailure(Exception):
    """An engine raised an error, crashed, hung, or gave wrong outputs. Any detail follows a colon."""


class Worker:
    """Calls the methods of `jobs.Jobs` in a child process. After a crash, the next call starts another."""

    def __init__(self, engine: str, settings: dict[str, str] | None = None) -> None:
        self.python = sys.executable if engine == "sampan" else peers_python()
        self.environment = environment((_KEEP_FREED_MEMORY if engine == "paddle" else {}) | (settings or {}))
        self.log = BUILD / f"{engine}.log"
        self.process: subprocess.Popen | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def call(self, job: str, *arguments: object) -> Any:
        process = self.process = self.process or self._start()
        process.send_signal(signal.SIGCONT)
        print(json.dumps([job, *arguments], default=str), file=process.stdin, flush=True)
        answered = select.select([process.stdout], [], [], _PATIENCE_SECONDS)[0]
        if not (line := answered and process.stdout.readline()):
            self.close()
            raise EngineFailure("crashes" if answered else "hangs")
        # Thread pools spin after a call, which would take a core from the next engine.
        process.send_signal(signal.SIGSTOP)
        reply = json.loads(line)
        if "error" in reply:
            raise EngineFailure(f"raises an error: {reply['error']}")
        return reply["result"]

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def _start(self) -> subprocess.Popen:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            return subprocess.Popen(
                [self.python, "-m", "benchmarks.jobs"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=ROOT,
                env=self.environment,
                process_group=0,  # A stopped group is hung up when its parent dies.
            )
