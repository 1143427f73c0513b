"""Uses Cairn's HTML page as a person would."""

import contextlib
from collections import Counter

from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from browser import errors, requests
from support import TIME_LIMIT_S

ROW_HEIGHT = 20


@contextlib.contextmanager
def opened(driver, path):
    """Checks at the end that the page has made no request, and has had no error."""
    driver.get("about:blank")
    requests(driver), errors(driver)
    driver.get(path.as_uri())
    wait = WebDriverWait(driver, TIME_LIMIT_S, poll_frequency=0.02)
    wait.until(lambda _: driver.find_elements("css selector", "body.ready"))
    yield Page(driver)
    assert errors(driver) == []
    assert [url for url in requests(driver) if not url.startswith("data:")] == [path.as_uri()]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def is_shown(self, selector):
        return self.find(selector).is_displayed()

    def text(self, selector):
        return " ".join(self.find(selector).text.split())

    def sample_count(self):
        return int(self.text("#selection").split()[0].replace(",", ""))

    def click(self, selector):
        self.find(selector).click()

    def click_text(self, selector, start):
        """Clicks the last button in `selector` whose text begins so."""
        path = f".//button[starts-with(normalize-space(), '{start}')]"
        self.find(selector).find_elements("xpath", path)[-1].click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def pointer_at(self, actions, element, share, y):
        box = element.rect
        x, y = (share - 0.5) * box["width"], y - box["height"] / 2
        return actions.move_to_element_with_offset(element, int(x), int(y))

    def click_frame(self, share, row):
        """Clicks at a share of the flame graph's width, and returns what it says of the frame."""
        actions, canvas = ActionChains(self.driver, duration=0), self.find("#flame-canvas")
        self.pointer_at(actions, canvas, share, (row + 0.5) * ROW_HEIGHT).click().perform()
        return self.text("#details")

    def pixel(self, share, row):
        """Red, green, blue and opacity, above the text of a row."""
        script = """const [canvas, share, y] = arguments;
            return [...canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data]"""
        canvas = self.find("#flame-canvas")
        return self.driver.execute_script(script, canvas, share, row * ROW_HEIGHT + 3)

    def drag_range(self, start, end):
        """Drags between two shares of the timeline's width, and returns the range in seconds."""
        actions, canvas = ActionChains(self.driver, duration=0), self.find("#tracks canvas")
        self.pointer_at(actions, canvas, start, 10).click_and_hold()
        self.pointer_at(actions, canvas, end, 10).release().perform()
        return [self.find(name).get_property("value") for name in ("#from", "#to")]

    def rows(self):
        """The texts of the whole table."""
        while more := self.driver.find_elements("css selector", "#table > button"):
            more[0].click()
        script = """return [...document.querySelectorAll("#table tbody tr")]
            .map((row) => [...row.cells].map((cell) => cell.textContent))"""
        return self.driver.execute_script(script)

    def weights(self):
        """The name, self and total of each row."""
        return Counter(
            (row[4], int(row[1].replace(",", "")), int(row[3].replace(",", "")))
            for row in self.rows()
        )
