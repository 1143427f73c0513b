"""Headless Chromium, driven through Selenium. Tests get it from the fixture `browser`."""

import contextlib
import json
import os
import shutil
import tempfile

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# Without these, Chromium itself calls its maker's servers.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def is_installed():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


@contextlib.contextmanager
def chromium(width=1280, height=800):
    """A Selenium driver with an empty profile, which logs the console and all requests."""
    with tempfile.TemporaryDirectory(prefix="cairn-browser-", ignore_cleanup_errors=True) as folder:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        flags = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", *QUIET]
        flags += [f"--user-data-dir={folder}", f"--window-size={width},{height}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # It refuses to start as root otherwise.
        for flag in flags:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = Service(shutil.which("chromedriver"))
        with webdriver.Chrome(service=service, options=options) as driver:
            driver.get("about:blank")
            yield driver


def requests(driver):
    """The addresses that pages have asked for since the last call."""
    events = (json.loads(entry["message"])["message"] for entry in driver.get_log("performance"))
    sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
    return [event["params"]["request"]["url"] for event in sent]


def errors(driver):
    """The errors on the console since the last call, which include what a policy has blocked."""
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]
