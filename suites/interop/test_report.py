"""The HTML report, in Chromium."""

from selenium.webdriver.common.by import By

SLY = "<img src=x onerror=alert(1)>"


def test_the_report_draws_every_section_and_keeps_text_as_text(browser, shohin, tmp_path):
    quick = ("--backend", "cpu", "-p", 0, "-n", 128, "-r", 1)
    shohin("check", *quick, "-b", 24, "--tokens", 8, "--tools-seconds", 0, env={"SHOHIN_MACHINE": SLY})
    shohin("bench", *quick, env={"SHOHIN_MACHINE": SLY})
    shohin("load", "--backend", "cpu", "-p", 40, "-n", 8, "--streams", "1,2")
    shohin("verify", "--sha256", "0" * 64, code=1)
    shohin("report")
    browser.get_log("browser")
    browser.get((tmp_path / "shohin-report.html").as_uri())
    sections = {section.text.split("\n")[0]: section for section in browser.find_elements(By.TAG_NAME, "section")}
    for title in ("Trends", "Latency", "Bandwidth roofline", "Error by layer"):
        assert any(line.size["width"] > 5 for line in sections[title].find_elements(By.TAG_NAME, "polyline")), title
    assert len(sections["Error by layer"].find_elements(By.TAG_NAME, "circle")) == 17
    assert SLY in sections["Verdicts"].text and len(browser.find_elements(By.CLASS_NAME, "fail")) == 1
    assert "model: mame against Bonsai" in sections["Vendor beside local"].text
    assert (browser.find_elements(By.TAG_NAME, "img"), browser.get_log("browser")) == ([], [])
