import inspect
import time

# Only a failing test waits this long, so it can be generous to a busy machine.
PATIENCE_S = 60


def wait_until(condition, what=None, timeout=PATIENCE_S):
    """Polls `condition` until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            what = what or inspect.getsource(condition).strip()
            raise AssertionError(f"waited {timeout} s in vain for: {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result
