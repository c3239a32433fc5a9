"""Headless Chromium, for the console.

    with Browser(processes) as page:
        page.open(url, "locks")
        page.click("/job")
        page.see("Holders and queue")
"""

import os
import shutil

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.common.by import By

from .gateway import free_port
from .waiting import wait_until

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
]
# The driver would scroll a control only to the edge, where a bar may cover it.
CONTROL = """const control = [...(document.querySelector("dialog[open]") ?? document)
    .querySelectorAll("a, button:enabled:not([aria-disabled])")].find((each) =>
        [each.textContent, each.ariaLabel].includes(arguments[0]));
    control?.scrollIntoView({block: "center"});
    return control"""


class Browser:
    def __init__(self, processes):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        # Left to itself, the driver picks a port that is free for IPv6, and needs it for IPv4 too.
        port = free_port()
        server = processes.spawn("chromedriver", f"--port={port}", env={"TMPDIR": "/tmp"})
        wait_until(lambda: "successfully" in server.output() or server.poll() is not None)
        assert server.poll() is None, server.output() + server.errors()
        self.driver = webdriver.Remote(f"http://127.0.0.1:{port}", options=options)
        self.driver.command_executor._commands["cdp"] = (
            "POST",
            "/session/$sessionId/goog/cdp/execute",
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def devtools(self, command, **parameters):
        return self.driver.execute("cdp", {"cmd": command, "params": parameters})["value"]

    def emulate(self, width=1280, height=800, theme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.devtools("Emulation.setEmulatedMedia", features=[scheme])

    def open(self, url, view=""):
        self.driver.get(f"{url}#/{view}")

    def go(self, view):
        """Returns once the view has been drawn, though perhaps without its data."""
        self.script(
            """if (location.hash !== arguments[0]) return new Promise((drawn) => {
                addEventListener("hashchange", () => drawn(), {once: true});
                location.hash = arguments[0];
            })""",
            f"#/{view}",
        )

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def texts(self, selector):
        found = "[...document.querySelectorAll(arguments[0])]"
        return self.script(f"return {found}.map((each) => each.textContent)", selector)

    def see(self, *words, within="body"):
        def text():
            return "\n".join(self.texts(within))

        try:
            wait_until(lambda: all(each in text() for each in words))
        except AssertionError:
            raise AssertionError(f"no {words} in {within}: {self.texts('body')}"[:3000]) from None

    def find(self, selector):
        return wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def click(self, label):
        """Clicks the link or button with that text or label, in the dialog if one is open."""

        def clicked():
            try:
                control = self.script(CONTROL, label)
                return control is not None and control.click() is None
            except exceptions.StaleElementReferenceException:
                return False

        wait_until(clicked, f"a control called {label!r}")

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def faults(self):
        """Exceptions and breaches of the page's security policy, since the last call."""
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["source"] != "network"]
