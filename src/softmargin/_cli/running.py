"""How a command runs and ends: progress, Ctrl-C and refusals."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

import typer

from softmargin._cli.printing import tell
from softmargin._runtime.progress import OnProgress as OnProgress

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141
_QUIET_SECONDS = 1.0
_COMPILING = (
    "Compiling the solver for this machine. That takes some seconds, and is kept for later."
)

Result = TypeVar("Result")


@contextmanager
def plain_endings() -> Iterator[None]:
    """End with a message and a status, and not with a traceback."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("Interrupted.")
        os._exit(INTERRUPTED)  # an ordinary exit would wait for the solvers' threads
    except BrokenPipeError:  # as after `| head`
        os._exit(PIPE_CLOSED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"Error: {place}{error.strerror or error}.")
        raise typer.Exit(BAD_INPUT) from error
    except (ValueError, MemoryError) as error:
        tell(f"Error: {str(error) or 'out of memory.'}")
        raise typer.Exit(BAD_INPUT) from error


def with_progress(work: Callable[[OnProgress], Result]) -> Result:
    """Do the work on another thread, so that this one can draw a bar and heed Ctrl-C at once.

    The work must write no file, since Ctrl-C abandons it.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
    task = bar.add_task("Reading", total=1.0)
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            from softmargin._runtime.jit import on_first_compile

            with on_first_compile(lambda: tell(_COMPILING)):
                result = work(
                    lambda stage, share: bar.update(task, description=stage, completed=share)
                )
            outcome.set_result(result)
        except BaseException as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    show_from = time.monotonic() + _QUIET_SECONDS
    try:
        while worker.is_alive():
            worker.join(0.1)
            if console.is_interactive and time.monotonic() > show_from:
                bar.start()
                bar.refresh()
    finally:
        if bar.live.is_started:
            bar.stop()
    return outcome.result()
