"""Settings from the environment, for replicas and for clients."""

import urllib.request

from harness import PAWL, PAWLD, wait_until
from harness.gateway import free_port


def replica_variables(cell):
    folder = cell.replica_folder(1)
    names = {"DATA": "data", "CA": "ca.crt", "CERTIFICATE": "replica.crt", "KEY": "replica.key"}
    return {f"PAWLD_{key}": folder / name for key, name in names.items()}


def client_variables(cell):
    return {
        "PAWL_REPLICA": ", ".join(cell.addresses.values()),
        "PAWL_CA": cell.folder / "ca.crt",
        "PAWL_CERTIFICATE": cell.folder / "client.crt",
        "PAWL_KEY": f'"{cell.folder}/client.key"\r',
    }


def test_a_replica_and_a_client_need_no_file(make_cell, processes):
    cell = make_cell(replicas=1, start=False)
    odd = {"PAWLD_METRIC": "typed wrongly", "PAWLD_LISTEN": ""}
    replica = processes.spawn(PAWLD, env={**replica_variables(cell), **odd})
    processes.run(PAWL, "set", "/a", "x", env=client_variables(cell))
    assert cell.pawl("get", "/a").stdout == "x"
    assert "$PAWLD_METRIC is not a setting" in replica.errors()
    assert replica.errors().count("is not a setting") == 1


def test_a_variable_overrides_a_replicas_file(make_cell):
    cell = make_cell(replicas=1, start=False, settings={"metrics": "unused.invalid:1"})
    address = f"127.0.0.1:{free_port()}"
    cell.start(1, env={"PAWLD_METRICS": address})
    wait_until(lambda: address in cell.log(1))
    assert urllib.request.urlopen(f"http://{address}/livez").status == 200


def test_a_bad_or_missing_variable_is_named(processes):
    errors = processes.run(PAWLD, env={"PAWLD_DATA": "d", "PAWLD_MEMORY": "lots"}, status=2).stderr
    assert "$PAWLD_MEMORY: memory is 'lots'" in errors
    assert "$PAWLD_CA is not set" in processes.run(PAWLD, env={"PAWLD_DATA": "d"}, status=2).stderr
    errors = processes.run(PAWL, "ls", "/", env={"PAWL_REPLICA": "nowhere"}, status=2).stderr
    assert "$PAWL_REPLICA" in errors and "port is missing" in errors


def test_variables_never_redirect_a_client_that_names_a_file(shared_cell):
    elsewhere = {"PAWL_REPLICA": shared_cell.new_address(), "PAWL_KEY": "absent"}
    shared_cell.pawl("ls", "/", env=elsewhere)


def test_a_trial_cell_never_runs_on_the_data_that_a_variable_names(processes, tmp_path):
    trial = processes.spawn(PAWL, "dev", tmp_path / "trial", env={"PAWLD_DATA": tmp_path / "real"})
    trial.wait_for_lines()
    processes.run(PAWL, "set", "/a", "x", "--config", tmp_path / "trial" / "client.conf")
