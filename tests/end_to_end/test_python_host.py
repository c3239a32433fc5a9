"""The Python package as a guest: while Python finalizes, and beside green threads."""

import pytest

from harness.python import load_pawl, spawn_python

pawl = load_pawl()

# Each leaves the lock to be released after the program's last line.
ENDINGS = {
    "a generator": """
        def generate():
            with pawl.connect(lease=60) as s, s.lock(path), s.register(path + "g", "me"):
                s.queue_put(path + "q", "x")
                with s.queue_take(path + "q"):
                    yield
        source = generate()
        next(source)
        """,
    "a coroutine": """
        import asyncio
        async def hold():
            async with pawl.aio.connect(lease=60) as s, s.lock(path):
                yield
        async def start():
            sys.set_asyncgen_hooks(None, None)
            await anext(source)
        source = hold()
        asyncio.run(start())
        """,
    "a __del__ that works first": """
        class Store:
            def __del__(self):
                self.held.wait_for_doubt(0.01)
                self.s.queue_put(path + "q", "x")
                with pawl.connect(on_event=print) as other:
                    other.queue_take(path + "q").finish()
                self.s.close()
        store = Store()
        store.s = pawl.connect(lease=60)
        store.held = store.s.lock(path)
        """,
    "a __del__ beside busy threads": """
        import threading
        class Store:
            def __del__(self):
                self.s.close()
        store = Store()
        store.s = pawl.connect(lease=60)
        held = store.s.lock(path)
        for work in "while True: held.check()", "s.wait('/never')":
            names = {"held": held, "s": store.s}
            threading.Thread(target=exec, args=(work, names), daemon=True).start()
        """,
    "atexit": """
        import atexit
        s = pawl.connect(lease=60)
        s.lock(path), s.register(path + "g", "me")
        atexit.register(s.close)
        """,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_closing_works_while_python_ends(shared_cell, path, ending):
    program = spawn_python(shared_cell, "        path = sys.argv[1]" + ENDINGS[ending], path)
    assert (program.finish(), program.errors()) == (0, "")
    with pawl.connect(shared_cell.config) as s:
        s.lock(path, timeout=0)
        assert next(s.follow_members(f"{path}g")) == []


def test_closing_is_silent_even_after_the_modules_are_cleared(shared_cell):
    script = """
        class Store:
            def __del__(self):
                self.s.close()
        sys.store = Store()
        sys.store.s = pawl.connect()
        """
    program = spawn_python(shared_cell, script)
    assert (program.finish(), program.errors()) == (0, "")


def test_a_cell_that_is_away_does_not_hold_up_the_exit_for_a_lease(make_cell):
    script = """
        def generate():
            with pawl.connect(lease=60) as s, s.lock("/job"):
                yield
        source = generate()
        next(source)
        os.kill(int(sys.argv[1]), 19)
        """
    cell = make_cell(replicas=1)
    program = spawn_python(cell, script, cell.replicas[1].pid)
    assert (program.finish(30), program.errors()) == (0, "")


@pytest.mark.parametrize(
    "library, patch", [("gevent", "monkey.patch_all()"), ("eventlet", "monkey_patch()")]
)
def test_green_threads_are_refused_at_once(shared_cell, path, library, patch):
    script = f"""
        import {library}
        if "{library}" == "gevent":
            import gevent.monkey

        def attempt(call):
            try:
                call()
                print("worked")
            except pawl.Unsupported as error:
                print("{library}" in str(error))

        with pawl.connect() as s, s.lock(sys.argv[1]):
            attempt(lambda: s.get("/"))
            green = {library}.spawn(attempt, lambda: s.wait("/never"))
            green.join() if "{library}" == "gevent" else green.wait()
            {library}.{patch}
            attempt(pawl.connect)
            attempt(lambda: s.get("/"))
        """
    program = spawn_python(shared_cell, script, path)
    assert program.finish() == 0
    assert program.lines() == ["worked", "True", "True", "True"]
