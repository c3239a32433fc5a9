"""The faults. Each is a context in which its harm lasts."""

import signal
from contextlib import contextmanager


@contextmanager
def kill_gateway(stage, how=signal.SIGKILL):
    gateway = stage.busiest_gateway()
    gateway.kill(how)
    yield
    gateway.start()


def stop_gateway_cleanly(stage):
    return kill_gateway(stage, signal.SIGTERM)


@contextmanager
def pause_gateway(stage):
    gateway = stage.busiest_gateway()
    gateway.pause()
    yield
    gateway.resume()


@contextmanager
def cut_off_gateway(stage):
    stage.cell.cut_off(stage.busiest_gateway().process)
    yield
    stage.cell.heal()


@contextmanager
def kill_master(stage, how=signal.SIGKILL):
    master = stage.cell.master()
    stage.cell.kill(master, how=how)
    yield
    stage.cell.start(master)


def stop_master_cleanly(stage):
    return kill_master(stage, signal.SIGTERM)


@contextmanager
def pause_master(stage):
    master = stage.cell.master()
    stage.cell.pause(master)
    yield
    stage.cell.resume(master)


@contextmanager
def cut_off_master(stage):
    """The gateways still reach it."""
    stage.cell.isolate(stage.cell.master())
    yield
    stage.cell.heal()


OF_GATEWAYS = [kill_gateway, stop_gateway_cleanly, pause_gateway, cut_off_gateway]
OF_MASTERS = [kill_master, stop_master_cleanly, pause_master, cut_off_master]
