import re

import pytest
from playwright.sync_api import expect

from service.access import accounts
from tests.support.browser import PASSWORD, accept_invitation, chromium
from tests.support.versions import MARKUP

PATIENT = {
    "sex": "male",
    "age": 61,
    "current_smoker": True,
    "hypertension": True,
    "diabetes": False,
    "total_cholesterol": 6.5 * 38.67,
    "systolic_bp": 160,
    "bmi": None,
}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def name(request):
    return f"{MARKUP} {request.node.name[-40:]}"


@pytest.fixture
def page(browser, server, database, name):
    """Signed in. No page may load from elsewhere, break its policy or open a dialog."""
    with browser.new_context(base_url=server.url) as context:
        page, faults = context.new_page(), []
        page.on(
            "request", lambda r: r.url.startswith((server.url, "data:")) or faults.append(r.url)
        )
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("dialog", faults.append)
        page.on("pageerror", faults.append)
        accept_invitation(page, f"/invitation/{accounts.invite(database, name)}")
        yield page
    assert faults == []


def answer(page, question, choice):
    page.get_by_role("radiogroup", name=question).get_by_label(choice, exact=True).check()


def fill_in(page):
    page.goto("/models/framingham-office")
    for question, choice in {
        "Known coronary disease": "No",
        "Sex": "Male",
        "Current smoker": "Yes",
        "Hypertension": "Yes",
        "Diabetes": "No",
    }.items():
        answer(page, question, choice)
    page.get_by_label("Age", exact=True).fill("61")
    page.get_by_label("Systolic blood pressure", exact=True).fill("160")
    page.get_by_label("Total cholesterol", exact=True).fill("6,5")
    page.get_by_label("Not measured: Body mass index").check()


def calculate(page):
    page.get_by_role("button", name="Calculate the risk").click()


def test_from_invitation_to_result_and_what_if(page, server, name):
    fill_in(page)
    calculate(page)
    expect(page.get_by_text("If this value is in mmol/L, change the unit.")).to_be_visible()
    expect(page.get_by_label("Age", exact=True)).to_have_value("61")
    page.get_by_label("Unit of Total cholesterol").select_option("mmol/L")
    calculate(page)

    risk = server.predict(PATIENT, "framingham-office").json()["probability"]
    expect(page.locator(".risk")).to_have_text(f"{risk:.1%}")
    expect(page.locator(".verdict")).to_contain_text("Above the threshold")
    expect(page.locator(".frequency")).to_contain_text(f"About {round(100 * risk)} in 100")
    expect(page.locator(".caution")).to_contain_text("Body mass index")
    expect(page.locator(".reasons tbody tr")).to_have_count(8)
    assert "negative" not in page.content().lower()
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1

    page.get_by_label("Systolic blood pressure", exact=True).fill("120")
    page.get_by_role("button", name="Compare").click()
    lower = server.predict(PATIENT | {"systolic_bp": 120}, "framingham-office").json()
    expect(page.locator(".risk")).to_have_text(f"{lower['probability']:.1%}")
    expect(page.locator(".comparison li")).to_have_text(
        ["Systolic blood pressure: from 160 mmHg to 120 mmHg"]
    )

    page.get_by_role("link", name="Recent").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.locator("tbody .tag")).to_have_text(["What-if"])
    page.get_by_role("button", name="Sign out").click()
    page.goto("/results")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator(".who")).to_have_text(name)


def test_an_excluded_patient_gets_no_risk(page):
    page.goto("/models/framingham-office/example")
    answer(page, "Known coronary disease", "Yes")
    calculate(page)
    expect(page.get_by_text("outside this model's population")).to_be_visible()
    expect(page.locator(".risk")).to_have_count(0)


def test_markup_stays_text_and_every_page_fits_a_phone(page, name):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/models/marked-up/example")
    page.get_by_label("Your reference").fill(MARKUP)
    calculate(page)
    page.locator(".risk").wait_for()
    own = [f"/models/marked-up{tab}" for tab in ("", "/report", "/monitoring")]
    for address in (page.url, "/", "/results", *own):
        page.goto(address)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator(".who").text_content() == name
        assert page.locator("img[onerror]").count() == 0
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, address


def test_the_report_is_shown_with_its_plots(page):
    page.goto("/models/framingham/report")
    report = page.frame_locator("iframe")
    expect(report.get_by_role("heading", name="Population and data")).to_be_attached()
    assert report.locator("svg, img").count() >= 8
