"""HTTP gateways of a cell.

    gateway = HttpGateway(cell, "--root", path).start()
    http.client.HTTPConnection(gateway.address).request("GET", "/", headers=gateway.headers)
"""

from .gateway import Gateway


class HttpGateway(Gateway):
    """Unless it is given another file, it shares one token with the cell's other gateways."""

    protocol = "http"

    def __init__(self, cell, *options, address=None, token_file=None):
        self.token_file = token_file or cell.folder / "token"
        super().__init__(cell, "--token-file", self.token_file, *options, address=address)

    @property
    def token(self):
        return self.token_file.read_text().strip()

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}"}

    @property
    def console_url(self):
        return f"http://{self.address}/?token={self.token}"


def start_ui(cell, *options):
    """Runs `pawl ui`, and returns its process and the address that it printed."""
    process = cell.spawn_pawl("ui", *options)
    process.wait_for_lines()
    return process, process.lines()[0]
