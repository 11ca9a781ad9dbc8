import json
import shutil
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from FocusPoseLib import load_result, save_result
from FocusPoseLib.cohort import page_pictures
from FocusPoseLib.cohort.page import write_page
from FocusPoseLib.cohort.summary import write_summary

STORED = Path(__file__).parents[1] / "storage"
ODD_NAME = "a#b %41 &lt; é'"
MARKUP = '<img src=x onerror="document.title=1"></section><b>'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Writes the page and opens it. It must raise no error, and ask for nothing outside its folder."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or faults.append(request.url))

    def show():
        write_page(write_summary(tmp_path), tmp_path)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    save_result(load_result(STORED / "format_2"), folder)
    return folder


def add_exam(saved, folder, measurements=(), **changes):
    report = json.loads((shutil.copytree(saved, folder) / "result.json").read_bytes())
    report["measurements"].update(measurements)
    (folder / "result.json").write_text(json.dumps(report | changes))


def pictures_that_load(page):
    return page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))").count(None)


def names_in_order(page):
    tops = {each.text_content().split()[0]: each.bounding_box()["y"] for each in page.locator("h2:visible").all()}
    listed = page.locator("#table tbody th:visible").all_text_contents()
    assert [name.removeprefix("Table") for name in sorted(tops, key=tops.get)] == listed
    return listed


def test_the_table_sorts_by_number_with_gaps_last_and_the_exams_follow(saved, tmp_path, show):
    for name, ef, doubt in (("e9", 9.0, 5), ("e10", 55.0, 40), ("e11", None, 20), ("e12", 10.0, 10)):
        add_exam(saved, tmp_path / name, {"ef_percent": ef}, doubt=doubt, warnings=[f"seen by {name}x"])
    page = show()
    assert names_in_order(page) == ["e10", "e11", "e12", "e9"]
    for heading, order in (("EF", "e9 e12 e10 e11"), ("EF", "e10 e12 e9 e11"), ("Exam", "e9 e10 e11 e12")):
        page.get_by_role("button", name=heading).click()
        assert names_in_order(page) == order.split()
    page.fill("#filter", "E12X seen")
    assert names_in_order(page) == ["e12"]
    page.fill("#filter", "")
    page.get_by_role("link", name="e11").click()
    expect(page.locator("h2", has_text="e11")).to_be_in_viewport()


@pytest.mark.parametrize("inside", [True, False])
def test_every_picture_loads_and_the_users_words_stay_words(saved, tmp_path, show, monkeypatch, inside):
    monkeypatch.setattr(page_pictures, "MOST_INSIDE_BYTES", 10**7 * inside)
    add_exam(saved, tmp_path / ODD_NAME, warnings=[MARKUP], rejected_figures={"mass_g": MARKUP})
    page = show()
    if inside:
        shutil.rmtree(tmp_path / ODD_NAME)
        page.reload()
    assert pictures_that_load(page) == 7 and page.title() == "FocusPose report"
    assert page.locator("#table a").text_content() == ODD_NAME
    assert page.locator("li").all_text_contents() == [f"Rejected: mass_g: {MARKUP}", MARKUP]


def test_a_dozen_clips_fit_a_wide_screen_and_a_narrow_one(saved, tmp_path, show):
    entry, clips = json.loads((saved / "result.json").read_bytes())["views"]["A4C"], [f"A4C_{n}" for n in range(2, 14)]
    add_exam(saved, tmp_path / "exam", views=dict.fromkeys(clips, entry))
    for clip, ending in product(clips, (".jpg", "_beat.jpg")):
        shutil.copy(saved / f"page_A4C{ending}", tmp_path / f"exam/page_{clip}{ending}")
    page = show()
    for width in (1440, 400):
        page.set_viewport_size({"width": width, "height": 900})
        edges = page.locator(".clips figure").evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
        assert len(edges) == 12 and max(edges) < width


def test_the_beat_plays_at_the_hearts_rate_until_it_is_stopped(saved, tmp_path, show):
    add_exam(saved, tmp_path / "exam", {"heart_rate_bpm": 120})
    page = show()
    beat, state = (
        page.locator(".beat img").first,
        "i => i.getAnimations().map(a => [a.playState, a.effect.getTiming().duration])",
    )
    beat.scroll_into_view_if_needed()
    assert beat.evaluate(state) == [["running", 500]]
    page.check("#pause")
    beat.scroll_into_view_if_needed()
    assert beat.evaluate(state) == [["paused", 500]]


def test_an_exam_shows_what_qualifies_its_figures_and_its_curves_and_segments(saved, tmp_path, show):
    add_exam(
        saved,
        tmp_path / "exam",
        {"ef_percent": 48.2, "tapse_mm": None, "gls_percent": -15.0},
        automatic={"measurements": {"ef_percent": 61}},
        intervals={"ef_percent": [15.1, 81.9]},
        beat_spreads={"ef_percent": 3.21},
        reference_ranges={"ef_percent": [52, 72], "edv_ml": [None, 224]},
        withheld={"tapse_mm": "no view shows the RV"},
        curves={"phase": [0, 0.4, 0.8], "time_s": [0, 0.3, 0.6], "systole": 1, "lv_ml": [100, 50, 90]},
        segments={"seen": [True] * 16 + [False], "motion_mm": [*np.arange(16.0), None]},
    )
    section = show().locator("section")
    rows = {row.locator("th").text_content(): row for row in section.locator("tbody tr").all()}
    assert rows["EF"].locator("td").all_text_contents() == ["48%", "15 to 82", "3.2", "61%", "52 to 72"]
    assert rows["EDV"].locator("td").last.text_content() == "up to 224" and "TAPSE" not in rows
    for words in ("Withheld: no view shows the RV. TAPSE", "not speckle tracking", "seconds from end-diastole"):
        assert words in section.text_content()
    points = np.array([each.split(",") for each in section.locator("polyline").get_attribute("points").split()], float)
    assert np.diff(points[:, 1]) / np.diff(points[:, 1])[0] == pytest.approx([1, -0.8], abs=0.01)
    tips = section.locator("use title").all_text_contents()
    assert (tips[1], tips[16]) == ("basal anteroseptal: 1.0", "apex: unseen")


def test_results_of_earlier_releases_and_damaged_ones_keep_their_place(saved, tmp_path, show):
    for folder in (STORED / "format_1/output/cines", STORED / "format_1/output/stills", STORED / "format_2"):
        shutil.copytree(folder, tmp_path / folder.name)
    add_exam(saved, tmp_path / "odd_figure", {"ef_percent": "high"})
    add_exam(saved, tmp_path / "odd_views", views={"A4C": 3})
    for name in ("cut_picture", "empty_archive"):
        add_exam(saved, tmp_path / name)
        (tmp_path / name / "page_A4C.jpg").write_bytes((saved / "page_A4C.jpg").read_bytes()[:-99])
    zipfile.ZipFile(tmp_path / "empty_archive/evidence.zip", "w").close()
    page = show()
    sections = {each.locator("h2").text_content().split()[0][5:]: each for each in page.locator("section").all()}
    pictures = {name: section.locator("img").count() for name, section in sections.items()}
    assert pictures == {
        "cines": 7,
        "stills": 6,
        "format_2": 7,
        "cut_picture": 7,
        "empty_archive": 1,
        "odd_figure": 0,
        "odd_views": 0,
    }
    assert pictures_that_load(page) == sum(pictures.values()) and "Failed: 2." in page.content()
    assert "147 ml" in sections["cines"].text_content() and sections["cines"].locator("polyline").count() == 1
    assert (tmp_path / "cines/result.json").read_bytes() == (STORED / "format_1/output/cines/result.json").read_bytes()
