"""Reading the replicas' and gateways' HTTP pages."""

import http.client


def start_monitored(make_cell, **options):
    """A running cell whose `metrics_addresses` has each replica's HTTP address."""
    cell = make_cell(start=False, **options)
    cell.metrics_addresses = {number: cell.new_address() for number in cell.addresses}
    for number, address in cell.metrics_addresses.items():
        cell.configure(number, metrics=address)
    cell.start_all()
    return cell


def fetch(address, path, method="GET"):
    """The status and the text, or (None, "") if nothing answers there."""
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionError:
        return None, ""
    finally:
        connection.close()


def metrics(cell, number):
    return samples(cell.metrics_addresses[number])


def samples(address):
    """Each sample's value, by its name and labels."""
    status, page = fetch(address, "/metrics")
    assert status == 200
    lines = (line.rpartition(" ") for line in page.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in lines}
