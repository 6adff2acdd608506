import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from report import synthetic


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, built):
    """Opens a report. Any console message, script error, dialog or request fails the test."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def opened(name, width=1200):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto((built(name) / "report.html").as_uri())
        return page

    yield opened
    page.close()
    assert not faults


def signed(value):
    return f"{value:+.3f}".replace("-", "−")


def with_interval(value, low, high):
    return f"{signed(value)} [{signed(low)}, {signed(high)}]"


def rows(folder, table, view, layer):
    return pd.read_csv(folder / "tables" / f"{table}.csv").query("view == @view and layer == @layer")


def cells(page, panel, column):
    return page.locator(f"#panel-{panel} td:nth-child({column})").all_inner_texts()


@pytest.mark.parametrize(("option", "view"), [(0, "Toy-1B/instruct-chat-48"), (1, "Toy-1B/base-plain-48")])
def test_clicking_a_layer_shows_the_numbers_of_the_csv(visit, built, option, view):
    page, folder = visit("usual"), built("usual")
    page.select_option("#view", index=option)
    for layer in (7, 10):
        page.click(f"[data-layer='{layer}']")
        effects = rows(folder, "effects", view, layer).query("direction == 'real'")
        [real] = effects.query("alpha == 1").itertuples()
        assert page.inner_text("#effect") == "exact effect " + with_interval(real.effect, real.low, real.high)
        assert all(signed(effect) in page.text_content("#panel-dose") for effect in effects["effect"])
        assert cells(page, "placebos", 3) == [f"{p:.3f}" for p in rows(folder, "placebos", view, layer)["p"]]
        seeds = rows(folder, "seeds", view, layer).itertuples()
        assert cells(page, "seeds", 3) == [with_interval(seed.effect, seed.low, seed.high) for seed in seeds]
        health = rows(folder, "sae_health", view, layer)
        assert cells(page, "sae", 2) == [f"{share:.1%}" for share in health["explained_variance"]]


def test_the_keyboard_moves_between_layers(visit, built):
    page = visit("usual")
    page.click("[data-layer='4']")
    page.keyboard.press("ArrowRight")
    [scan] = rows(built("usual"), "scan", "Toy-1B/instruct-chat-48", 5).itertuples()
    shown = with_interval(scan.first_order, scan.band_low, scan.band_high)
    assert page.inner_text("#first-order") == f"first-order effect {shown}"
    for key, layer in ("ArrowDown", 7), ("End", 15), ("ArrowRight", 15), ("ArrowUp", 12), ("Home", 0):
        page.keyboard.press(key)
        assert page.get_attribute("[aria-checked=true]:focus", "data-layer") == str(layer)


def test_the_published_protocol_shows_single_draws(visit, built):
    page = visit("published")
    page.click("[data-layer='10']")
    effects = rows(built("published"), "effects", "LLaMA-3-8B/instruct-raw-70", 10).query("alpha == 1").itertuples()
    assert cells(page, "placebos", 3) == [with_interval(row.effect, row.low, row.high) for row in effects]
    page.keyboard.press("ArrowRight")
    assert "Nothing was measured" in page.inner_text("#headline")


def test_hostile_text_is_shown_as_text(visit):
    page = visit("hostile")
    assert page.locator("script").count() == 2
    for place in "h1", "#headline", "#latents", "#limits", "footer":
        assert synthetic.HOSTILE in page.inner_text(place)


@pytest.mark.parametrize("name", synthetic.RUNS)
def test_the_page_is_whole_at_phone_width(visit, name):
    page = visit(name, width=375)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator("#panels > div").count() == 4
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.evaluate("[...document.links].every((link) => document.getElementById(link.hash.slice(1)))")
