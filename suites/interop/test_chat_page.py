"""The built-in page, in Chromium."""

import re

from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from serving import wait_for


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def ask(browser, text):
    find(browser, "#input")[0].send_keys(text, Keys.ENTER)
    wait_for(lambda: find(browser, "#send")[0].text == "Send")


def last(browser, selector):
    return find(browser, selector)[-1].text


def test_the_page_shows_reasoning_answer_and_speed(browser, server):
    browser.get(server.url)
    wait_for(lambda: find(browser, "#model option"))
    ask(browser, "Name the capital of Thailand.")
    assert last(browser, ".reasoning") == "No tool is needed here. I can answer directly."
    assert last(browser, ".content") == "The capital of Thailand is Bangkok."
    assert re.match(r"TTFT \d+ ms · [\d.]+ tokens/s", last(browser, ".figures"))
    Select(find(browser, "#model")[0]).select_by_visible_text("voice")
    ask(browser, "Repeat after me: <b>tea</b> <img src=x>")
    assert (last(browser, ".reasoning"), last(browser, ".user")) == ("", "Repeat after me: <b>tea</b> <img src=x>")
    assert not find(browser, "main b, main img") and " 0 of" not in last(browser, ".figures")
    assert browser.get_log("browser") == []


def test_the_page_asks_for_a_key_and_gives_back_a_refused_message(browser, shohin):
    browser.get(shohin.serve("--backend", "cpu", "--api-key", "k", "-c", 64).url)
    wait_for(lambda: "API key" in last(browser, "#problem"))
    find(browser, "#key")[0].send_keys("k", Keys.TAB)
    wait_for(lambda: find(browser, "#model option"))
    ask(browser, "a " * 70)
    assert "maximum context length is 64" in last(browser, "#problem")
    assert find(browser, "#input")[0].get_property("value") == "a " * 70
