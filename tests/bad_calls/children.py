"""Makes calls in child processes, under caps on memory and time, and tells which went wrong.

Time is the child's own processor time, so a busy machine changes nothing.
"""

import contextlib
import mmap
import os
import resource
import signal
import traceback
from pathlib import Path

import wherry
from bad_calls import trial

SPARE_BYTES = 384 << 20
# A call may ask for a billion layers or steps, so long as a signal stops it, as Ctrl-C would.
INTERRUPT_SECONDS = 0.05
# One that is still running after this long has hung.
HANG_SECONDS = 4
# But a kernel on a vast expanded tensor has that much to do. It gets time to crash, and no more.
VAST_SECONDS = 0.02
# For a call that waits, and so uses no processor.
WAIT_SECONDS = 120


class Interrupted(BaseException):
    pass


def cap_memory(spare_bytes):
    """Lets this process's address space grow by no more than that."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes, hard))


def findings_in(sources, device="cpu"):
    """Yields what went wrong and the call, for each that crashed, hung or was at fault."""
    # The child keeps here the place of its call, and whether that has vast work.
    progress = memoryview(mmap.mmap(-1, 16)).cast("q")
    while progress[0] < len(sources):
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            _serve(sources, device, progress, writer)
        os.close(writer)
        with open(reader, errors="replace") as pipe:
            said = pipe.read().strip()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == 0:
            return
        source = sources[min(progress[0], len(sources) - 1)]
        if code not in (-signal.SIGVTALRM, -signal.SIGALRM):
            yield f"{signal.Signals(-code).name if code < 0 else 'fault'} {said}".strip(), source
        elif not progress[1]:
            yield "hang", source
        progress[0] += 1


def _serve(sources, device, progress, pipe):
    def interrupt(*_):
        if is_calling:
            raise Interrupted

    def on_vast_work():
        progress[1] = True
        signal.setitimer(signal.ITIMER_VIRTUAL, VAST_SECONDS)

    is_calling = False
    try:
        os.dup2(pipe, 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if device != "cpu":
            wherry.set_default_device(device)
            wherry.zeros(1)  # A device starts threads, which a fork would lose, and maps memory.
        # The simulated GPU takes its memory, and a stack for each thread, from this process.
        cap_memory(SPARE_BYTES * (1 if device == "cpu" else 4))
        trial.on_vast_work = on_vast_work
        signal.signal(signal.SIGPROF, interrupt)
        while progress[0] < len(sources):
            progress[1] = False
            signal.alarm(WAIT_SECONDS)
            signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
            signal.setitimer(signal.ITIMER_PROF, INTERRUPT_SECONDS)
            try:
                is_calling = True
                trial.attempt(sources[progress[0]])
                is_calling = False
            except Interrupted:
                is_calling = False
            if device != "cpu":
                with contextlib.suppress(Exception):
                    wherry.zeros(()).item()  # Waits, so that its kernels count as this call's.
            progress[0] += 1
        os._exit(0)
    except trial.Fault as fault:
        os.write(pipe, ascii(fault.args[0]).encode())
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
