"""Replicas on disks that can be made to fail; faulty_disk.c names the faults."""

import os

from harness import program

PRELOADED = {
    "LD_PRELOAD": program("libfaulty-disk.so"),
    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
}


def _link(cell, number):
    return cell.replica_folder(number) / "disk-fault"


def data_folder(cell, number):
    return cell.replica_folder(number) / "data"


def start_replicas(cell, *numbers):
    for number in numbers:
        disk = {
            "PAWL_TEST_DISK": data_folder(cell, number).resolve(),
            "PAWL_TEST_DISK_FAULT": _link(cell, number),
        }
        cell.start(number, env=PRELOADED | disk)


def spoil(cell, number, fault):
    _link(cell, number).symlink_to(fault)


def mend(cell, number):
    _link(cell, number).unlink()
