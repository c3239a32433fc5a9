"""Python's `with` blocks: one holder inside, and nothing left held outside."""

import asyncio
import contextlib
import gc
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.python import load_pawl, spawn_python

pawl = load_pawl()


@pytest.fixture
def s(shared_cell):
    with pawl.connect(shared_cell.config) as session:
        yield session


@pytest.fixture
def rival(shared_cell):
    with pawl.connect(shared_cell.config) as session:
        yield session


def is_free(session, path):
    try:
        session.lock(path, timeout=0).release()
    except pawl.LockHeld:
        return False
    return True


def enter(held):
    with held:
        pytest.fail("the block ran")


def take_item(s, path):
    s.queue_put(path, "x")
    return s.queue_take(path)


def take_handle(s, path):
    handle = s.open(path, write=True, create=True)
    handle.acquire()
    return handle


OPENERS = {
    "lock": lambda s, path: s.lock(path),
    "election": lambda s, path: s.elect(path, "me"),
    "item": take_item,
    "registration": lambda s, path: s.register(path, "me"),
    "watch": lambda s, path: s.watch(path),
    "job": lambda s, path: s.once(path, key="k"),
    "handle": take_handle,
}


@pytest.mark.parametrize("kind", OPENERS)
def test_an_object_serves_one_block(s, path, kind):
    held = OPENERS[kind](s, path)
    with held, ThreadPoolExecutor() as pool:
        pytest.raises(pawl.Invalid, enter, held)
        pytest.raises(pawl.Invalid, pool.submit(enter, held).result)
        if kind == "registration":
            assert s.members(path) == [b"me"]
        elif kind == "watch":
            pytest.raises(pawl.TimedOut, held.next, 0)
        else:
            assert held.holding
    pytest.raises((pawl.Lost, pawl.Invalid), enter, held)


def test_an_inner_block_does_not_close_a_session(s):
    pytest.raises(pawl.Invalid, enter, s)
    s.check()


def test_a_block_does_not_start_on_a_lock_that_is_gone(shared_cell, s, rival, path):
    held = s.lock(path)
    shared_cell.pawl("evict", s.id)
    assert held.wait_for_doubt()
    pytest.raises(pawl.SessionEvicted, enter, held)
    wait_until(lambda: is_free(rival, path))


def test_a_forked_child_cannot_enter_but_can_wait_its_turn(shared_cell, path):
    script = """
        import multiprocessing

        def child():
            for each in s, held, item, member:
                try:
                    with each:
                        print("ran")
                except pawl.Forked:
                    print("forked")
            with pawl.connect() as own:
                try:
                    own.lock(sys.argv[1], timeout=0.1)
                except pawl.TimedOut as error:
                    print(type(error).__name__)

        s = pawl.connect()
        s.queue_put(sys.argv[1] + "q", "x")
        item, member = s.queue_take(sys.argv[1] + "q"), s.register(sys.argv[1] + "g", "me")
        with s.lock(sys.argv[1]) as held:
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join()
            print(process.exitcode, s.check_sequencer(held.sequencer), item.holding)
        """
    parent = spawn_python(shared_cell, script, path)
    assert (parent.finish(), parent.errors()) == (0, "")
    assert parent.lines() == ["forked"] * 4 + ["TimedOut", "0 True True"]


def test_a_thread_never_waits_for_itself(s, rival, path):
    held = s.lock(path)
    with s.lock(f"{path}/below"):
        pytest.raises(pawl.Deadlock, s.lock, path, timeout=5)
        pytest.raises(pawl.Deadlock, s.lock, path, shared=True, timeout=5)
        pytest.raises(pawl.Deadlock, s.elect, path, "me", timeout=5)
    with held:
        pytest.raises(pawl.Deadlock, rival.lock, path, timeout=5)
    with s.lock(path, shared=True), s.lock(path, shared=True):
        pytest.raises(pawl.Deadlock, s.lock, path, timeout=5)
    with s.lock(path, limit=2), s.lock(path, limit=2):
        pytest.raises(pawl.Deadlock, s.lock, path, limit=2, timeout=5)
    assert is_free(rival, path)


def test_a_reader_does_not_queue_behind_a_writer_that_waits_for_it(shared_cell, s, rival, path):
    with ThreadPoolExecutor() as pool, s.lock(path, shared=True):
        pool.submit(rival.lock, path)
        wait_until(lambda: "waiting" in shared_cell.pawl("locks", path, "--json").stdout)
        pytest.raises(pawl.Deadlock, s.lock, path, shared=True, timeout=5)


def test_a_thread_still_waits_for_others(make_cell, s, rival, path):
    def outcome(session, **options):
        return pytest.raises(pawl.TimedOut, session.lock, path, timeout=0.1, **options).type

    with s.lock(path, limit=2), rival.lock(f"{path}-other"):
        with ThreadPoolExecutor() as pool:
            other = pool.submit(rival.lock, path, limit=2).result()
        assert outcome(s, limit=2) is pawl.TimedOut
        other.release()
    # This thread may well be given the ident of the one that took the lock.
    with ThreadPoolExecutor() as pool:
        held = pool.submit(s.lock, path).result()
    with ThreadPoolExecutor() as pool:
        assert pool.submit(outcome, s).result() is pawl.TimedOut
    config = make_cell(replicas=1).config
    with held, pawl.connect(config) as here, pawl.connect(config) as there:
        there.lock(path)
        assert outcome(here) is pawl.TimedOut


def test_a_task_never_waits_for_itself_and_an_opening_serves_one_block(shared_cell, s, path):
    async def use(opening):
        async with opening:
            await asyncio.sleep(0)
            return "ran"

    async def main():
        async with pawl.aio.connect(shared_cell.config) as session:
            async with session.lock(path) as held:
                with pytest.raises(pawl.Deadlock):
                    await session.lock(path, timeout=5)
                with pytest.raises(pawl.Invalid):
                    await use(held)
                pytest.raises(pawl.Deadlock, s.lock, path, timeout=5)
                assert held.holding
            shared = session.lock(path)
            first, second = await asyncio.gather(use(shared), use(shared), return_exceptions=True)
            assert (first, type(second)) == ("ran", pawl.Invalid)

    asyncio.run(main())


def test_garbage_collection_releases_no_lock_that_was_taken_outside_a_block(s, rival, path):
    s.lock(f"{path}-dropped")
    s.lock(f"{path}-entered").__enter__()
    threading.Thread(target=s.lock, args=[f"{path}-thread"]).start()
    wait_until(lambda: not is_free(rival, f"{path}-thread"))
    held = s.lock(f"{path}-inspected")
    members = inspect.getmembers(held)
    with contextlib.ExitStack() as stack:
        stack.enter_context(held)
        del members
        gc.collect()
        assert held.holding
    s.get("/")
    assert not any(is_free(rival, f"{path}-{each}") for each in ("dropped", "entered", "thread"))
    assert is_free(rival, f"{path}-inspected")


def test_a_collected_generator_holds_its_lock_to_the_end_of_its_block(s, rival, path):
    seen = []

    def generate(cycle):
        with s.lock(path) as held:
            try:
                yield
            finally:
                seen.append(held.holding)

    cycle = []
    cycle.append(generate(cycle))
    next(cycle[0])
    del cycle
    gc.collect()
    assert seen == [True] and is_free(rival, path)


@pytest.mark.parametrize("ending", ["cancelled at every step", "closed"])
def test_a_coroutine_that_is_stopped_leaves_nothing_held(shared_cell, rival, path, ending):
    rival.queue_put(f"{path}q", "x")

    async def hold(s, inside):
        async with s.lock(path), s.queue_take(f"{path}q"), s.register(f"{path}g", "me"):
            inside.set()
            await asyncio.Future()

    async def main():
        async with pawl.aio.connect(shared_cell.config) as s:
            inside = asyncio.Event()
            task = asyncio.create_task(hold(s, inside))
            await inside.wait()
            if ending == "closed":
                task.get_coro().close()
            while task.cancel():
                await asyncio.sleep(0)
            await asyncio.gather(task, return_exceptions=True)
            wait_until(lambda: is_free(rival, path) and not rival.members(f"{path}g"))
            assert rival.queue_take(f"{path}q", timeout=10).attempt == 2

    asyncio.run(main())


# Raises at the first, then the second, and so on, of the events that a tracer sees in one block.
# It keeps each exception, since a traceback refers to whatever the frames did.
INTERRUPTED = """
    import asyncio, contextlib, time, warnings

    path, kind, events = sys.argv[1], sys.argv[2], sys.argv[3].split()
    s, rival, kept = pawl.connect(), pawl.connect(), []
    loop = asyncio.new_event_loop()
    a = loop.run_until_complete(pawl.aio.connect())

    def lock():
        with s.lock(path):
            pass

    def returned():
        with (lambda **options: s.elect(path, "me", **options))(timeout=10):
            pass

    def named():
        with held:
            pass

    def handle():
        with s.open(path, write=True, create=True) as opened:
            opened.acquire()

    def job():
        with s.once(path, key=str(turn)):
            pass

    def session():
        with pawl.connect() as own:
            own.lock(path)

    def item():
        with s.queue_take(path):
            pass

    def registration():
        with s.register(path, "me"):
            pass

    async def hold():
        async with a.lock(path):
            pass

    def task():
        # Python warns of a coroutine that an interrupt keeps from its `await`.
        warnings.simplefilter("ignore", RuntimeWarning)
        loop.run_until_complete(hold())

    def trace(frame, event, _):
        global countdown, has_begun
        if not frame.f_globals["__name__"].startswith("pawl"):
            return None
        countdown -= event in events
        if countdown == 0:
            raise ZeroDivisionError
        has_begun |= frame.f_code.co_name == "_check_open"
        return trace

    def check_that_nothing_is_held():
        if kind == "item":
            while rival.children(path + "/items"):
                with contextlib.suppress(pawl.TimedOut):
                    rival.queue_take(path, timeout=0).finish()
        elif kind == "registration":
            while rival.members(path):
                time.sleep(0.001)
        else:
            rival.lock(path, timeout=10).release()

    if kind == "registration":
        rival.create(path, directory=True)
    for turn in range(1, 10_000):
        countdown, has_begun = turn, False
        held = s.lock(path) if kind == "named" else None
        if kind == "item":
            rival.queue_put(path, "x")
        try:
            sys.settrace(trace)
            globals()[kind]()
        except ZeroDivisionError as error:
            kept.append(error)
        finally:
            sys.settrace(None)
        if held and not has_begun:
            held.release()  # The statement had not started, so it is still outside any block.
        check_that_nothing_is_held()
        if countdown > 0:
            break
    print(len(kept))
    """


@pytest.mark.parametrize("events", ["call", pytest.param("call line", marks=pytest.mark.long)])
@pytest.mark.parametrize(
    "kind",
    ["lock", "returned", "named", "session", "item", "registration", "task"]
    + [pytest.param(kind, marks=pytest.mark.long) for kind in ("handle", "job")],
)
def test_an_interrupt_at_any_point_leaves_nothing_held(shared_cell, path, kind, events):
    program = spawn_python(shared_cell, INTERRUPTED, path, kind, events)
    assert (program.finish(), program.errors()) == (0, "")
    assert int(program.output()) > 10


def test_a_storm_of_signals_leaves_nothing_held(shared_cell, path):
    script = """
        import random, signal

        def interrupt(_, frame):
            while frame:
                if frame.f_code is take_turns.__code__:
                    raise KeyboardInterrupt
                frame = frame.f_back

        def take_turns():
            signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-5, 4e-3), 1e-4)
            while True:
                with s.lock(sys.argv[1]):
                    pass

        s, rival, kept, delays = pawl.connect(), pawl.connect(), [], random.Random(1)
        signal.signal(signal.SIGALRM, interrupt)
        while len(kept) < 100:
            try:
                take_turns()
            except KeyboardInterrupt as error:
                kept.append(error)
            signal.setitimer(signal.ITIMER_REAL, 0)
            rival.lock(sys.argv[1], timeout=10).release()
        """
    program = spawn_python(shared_cell, script, path)
    assert (program.finish(), program.errors()) == (0, "")


@pytest.mark.parametrize("block", ["with s.lock(path)", "with pawl.connect() as o, o.lock(path)"])
def test_a_block_at_the_recursion_limit_leaves_nothing_held(shared_cell, path, block):
    script = f"""
        def descend(depth):
            if depth:
                return descend(depth - 1)
            {block}:
                pass

        s, rival, path, kept = pawl.connect(), pawl.connect(), sys.argv[1], []
        sys.setrecursionlimit(100)
        for depth in range(70, 100):
            try:
                descend(depth)
            except Exception as error:
                kept.append(error)
            rival.lock(path, timeout=10).release()
        assert 0 < len(kept) < 30
        """
    program = spawn_python(shared_cell, script, path)
    assert (program.finish(), program.errors()) == (0, "")
