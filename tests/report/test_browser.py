import html
import subprocess
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from report import synthetic

TUNED, BASE = "Toy-1B/instruct-chat-48", "Toy-1B/base-primed-48"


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

    def opened(name, width=1200, scheme="light"):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        page.goto((built(name) / "report.html").as_uri())
        return page

    yield opened
    page.close()
    assert not faults


def signed(value):
    return f"{value:+z.3f}".replace("-", "−")


def with_interval(value, low, high):
    return f"{signed(value)} [{signed(low)}, {signed(high)}]"


def rows(name, table, view, layer):
    return synthetic.run(name)[1][table].query("view == @view and layer == @layer")


def cells(page, panel, column):
    return page.locator(f"#panel-{panel} td:nth-child({column})").all_inner_texts()


def shown(page):
    """The checkpoint and the layer. The selector, the panel and the chosen button must agree on them."""
    checkpoint, layer = page.inner_text("#checkpoint"), page.get_attribute("[aria-checked=true]", "data-layer")
    assert page.input_value("#view") == checkpoint
    assert page.inner_text("#headline h3").split()[:2] == ["Layer", layer]
    return checkpoint, int(layer)


def verdict(page, label, family=0):
    return page.locator(".verdicts").nth(family).locator("> li", has=page.get_by_text(label, exact=True))


def brightness(locator):
    """Of each pixel, from 0 to 1."""
    return np.asarray(Image.open(BytesIO(locator.screenshot())).convert("L")) / 255


@pytest.mark.parametrize(("option", "view"), [(0, TUNED), (1, BASE)])
def test_clicking_a_layer_shows_the_numbers_of_the_tables(visit, option, view):
    page = visit("usual")
    page.select_option("#view", index=option)
    for layer in (7, 10):
        page.click(f"#layers [data-layer='{layer}']")
        effects = rows("usual", "alphas", view, layer)
        doses = [with_interval(row.effect, row.low, row.high) for row in effects.itertuples()]
        assert page.inner_text("#effect") == f"effect {doses[1]}"
        assert cells(page, "dose", 3) == doses
        assert cells(page, "placebos", 3) == [f"{p:.3f}" for p in rows("usual", "placebos", view, layer)["p"]]
        seeds = rows("usual", "seeds", view, layer).itertuples()
        assert cells(page, "seeds", 3) == [with_interval(seed.effect, seed.low, seed.high) for seed in seeds]
        health = rows("usual", "sae_health", view, layer)
        assert cells(page, "sae", 2) == [f"{share:.1%}" for share in health["explained_variance"]]


def test_a_head_in_the_map_or_the_diagram_turns_the_depth_view_to_its_layer(visit):
    page = visit("usual")
    page.click("#map [data-component='9.2']")
    [head] = rows("usual", "components", TUNED, 9).query("head == 2").itertuples()
    assert shown(page)[1] == 9
    assert page.inner_text("#panel-component h4") == "Head 9.2"
    assert cells(page, "component", 2)[0] == with_interval(head.effect, head.low, head.high)

    components = synthetic.run("usual")[1]["components"].query("view == @TUNED")
    writer = components.loc[components["writes"].abs().idxmax()]
    page.click(f"#panel-circuit [data-component='{writer.component}']")
    assert shown(page)[1] == writer.layer
    assert with_interval(writer.writes, writer.writes_low, writer.writes_high) in cells(page, "component", 2)
    page.press("#panel-circuit .hub", "Enter")
    assert shown(page)[1] == 4


def test_the_keyboard_moves_between_layers(visit):
    page = visit("usual")
    page.click("#layers [data-layer='4']")
    page.keyboard.press("ArrowRight")
    [scan] = rows("usual", "scan", TUNED, 5).itertuples()
    estimate = with_interval(scan.first_order, scan.band_low, scan.band_high)
    assert page.inner_text("#first-order") == f"first-order effect {estimate}"
    for key, layer in ("ArrowDown", 7), ("End", 15), ("ArrowRight", 15), ("ArrowUp", 12), ("Home", 0):
        page.keyboard.press(key)
        assert page.get_attribute("[aria-checked=true]:focus", "data-layer") == str(layer)
    assert "No direction was measured" in page.inner_text("#headline")


@pytest.mark.parametrize(("clicked", "layer"), [("nav [href='#depth']", 5), ("text=Evidence", 5), ("#deeper", 6)])
def test_arrow_keys_move_a_layer_after_a_link_or_button(visit, clicked, layer):
    page = visit("usual")
    page.click(clicked)
    page.keyboard.press("ArrowRight")
    assert shown(page)[1] == layer


def test_the_layer_and_the_scale_stay_from_checkpoint_to_checkpoint(visit):
    page = visit("usual")
    page.click("#layers [data-layer='10']")
    scale = page.inner_html("#scale")
    page.select_option("#view", index=1)
    assert shown(page) == ("Toy-1B: base, primed format, n = 48", 10)
    assert page.inner_html("#scale") == scale


def test_back_returns_to_the_same_checkpoint_and_layer(visit):
    page = visit("usual")
    page.select_option("#view", index=1)
    page.click("#layers [data-layer='7']")
    before = shown(page), page.inner_text("#effect")
    page.goto("about:blank")
    page.go_back()
    assert (shown(page), page.inner_text("#effect")) == before
    verdict(page, "H1").get_by_text("Evidence").click()
    assert shown(page) == ("Toy-1B: instruct, chat format, n = 48", 4)
    page.go_back()
    expect(page.locator("#effect")).to_have_text(before[1])
    assert shown(page) == before[0]


def test_a_verdict_leads_to_its_own_family_layer_and_gates(visit):
    page = visit("families")
    page.click("#verdicts summary:has-text('Deep-70B')")
    h1 = verdict(page, "H1", family=1)
    h1.get_by_text("gates passed").click()
    assert [text for text in h1.locator(".gates li").all_inner_texts() if "at layer 60" in text]
    h1.get_by_text("Evidence").click()
    assert shown(page) == ("Deep-70B: instruct, chat format, n = 48", 60)
    expect(page.locator("#headline")).to_be_in_viewport()

    verdict(page, "H3", family=1).get_by_text("Evidence").click()
    expect(page.locator(".cited")).to_be_in_viewport()
    assert page.locator(".cited td").first.inner_text() == "60"
    assert page.inner_text("tbody:has(.cited) th") == shown(page)[0] == "Deep-70B: instruct, primed format, n = 48"


def test_a_failed_gate_shows_its_name_its_rule_and_what_to_try(visit):
    page = visit("failing")
    for place in verdict(page, "H1"), page.locator("#headline"), page.locator("#table-gates"):
        text = place.inner_text()
        assert all(part in text for part in ("The edit leaves other prompts alone", "at most 0.1", "lower alpha"))
    assert shown(page) == ("Toy-1B: chat format, n = 48", 7)
    assert "these figures support no claim" in page.inner_text("#headline")
    assert not any(raw in page.inner_text("body") for raw in ("benign_kl", "`"))


def test_the_first_screen_tells_the_story_in_plain_words(visit):
    page, family = visit("usual"), synthetic.run("usual")[0]["families"]["Toy-1B"]
    story = page.inner_text("#story")
    assert all(text in story for text in (*family["example"].values(), *(s["sentence"] for s in family["story"])))
    expect(page.locator("#story")).to_be_in_viewport(ratio=1)
    assert story.index("log odds") < story.index(family["story"][0]["sentence"])
    assert page.locator(".example mark").all_inner_texts() == ["authority", "A neighbour"]
    text, glossary = page.inner_text("body"), page.inner_text("aside")
    for term in "placebo", "planned layer", "frozen", "gate", "alpha", "first-order", "spread":
        assert text.index(glossary) < text.index(term) < text.index(glossary) + len(glossary)


def test_tables_and_figures_download_from_the_page_itself(visit, built):
    page = visit("usual")
    for place, name in ("table", "tables/main.csv"), ("table", "tables/main.tex"), ("figure", "figures/placebos.pdf"):
        file = built("usual") / name
        with page.expect_download() as download:
            page.click(f"#{place}-{file.stem} [download='{file.name}']")
        assert download.value.suggested_filename == file.name
        assert download.value.path().read_bytes() == file.read_bytes()


def test_copied_cells_stay_under_their_headers(visit):
    header, _, first, *_ = visit("usual").inner_text("#table-main table").splitlines()
    copied = dict(zip(header.split("\t"), first.split("\t"), strict=True))
    assert copied["Treatment"] == signed(rows("usual", "main", TUNED, 4)["treatment_shift"].iloc[0])


def test_a_long_table_keeps_the_headline_layer(visit):
    page = visit("families")
    assert "rows nearest the headline layer" in page.text_content("#table-margins .caption")
    expected = rows("families", "margins", "Deep-70B/instruct-chat-48", 60)
    assert page.locator("#margins-3 [data-row='60']").count() == len(expected)


def test_print_holds_everything(visit, program, tmp_path):
    page = visit("usual", scheme="dark")
    folded = page.locator("details:not([open])").count()
    page.pdf(path=tmp_path / "page.pdf")
    done = subprocess.run([program("pdftotext"), tmp_path / "page.pdf", "-"], capture_output=True, encoding="utf-8")
    assert all(text in done.stdout for text in ("90th pct.", "Active (L0)", "where the rule is", "Layer 4"))
    assert page.locator("details:not([open])").count() == folded

    page = visit("families", scheme="dark")
    page.emulate_media(media="print")
    expect(page.get_by_text("The reason for H1 in Deep-70B.")).to_be_visible()
    expect(page.locator("#layers")).to_be_hidden()
    assert brightness(page.locator("#plot .solid").first).min() < 0.3 < np.median(brightness(page.locator("#plot")))


def test_dark_mode_tells_a_passing_dot_from_a_failing_one(visit):
    page = visit("usual", scheme="dark")
    for place in "#story", "#figure-premise img":
        assert np.median(brightness(page.locator(place))) < 0.15
    passing, failing = (brightness(page.locator(f"#plot {kind}").first) for kind in (".solid", ".dot:not(.solid)"))
    middle = len(passing) // 2
    assert passing[middle, middle] - failing[middle, middle] > 0.6


@pytest.mark.parametrize("name", synthetic.RUNS)
def test_the_page_is_whole_on_a_phone(visit, name):
    page = visit(name, width=360)
    page.evaluate("for (const fold of document.querySelectorAll('details')) fold.open = true")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.evaluate("[...document.querySelectorAll('[href^=\"#\"]')].every((a) => document.querySelector(a.hash))")
    for cell in page.locator("th:text-is('Passed'), th:text-is('Passes H1')").all():
        assert cell.bounding_box()["x"] + cell.bounding_box()["width"] < 360


def test_links_work_in_a_notebooks_frame(visit, built):
    page, source = visit("failing"), html.escape((built("usual") / "report.html").read_text(encoding="utf-8"))
    page.goto("about:blank")
    page.set_content(f'<iframe srcdoc="{source}" sandbox="allow-scripts" width="900" height="700"></iframe>')
    frame = page.frame_locator("iframe")
    frame.locator("[href^='#base_instruct']").click()
    expect(frame.locator(".cited")).to_be_in_viewport()


def test_without_placebo_distributions_single_draws_are_shown(visit):
    page = visit("published")
    page.click("#layers [data-layer='10']")
    effects = rows("published", "effects", "Toy-1B/instruct-chat-70", 10).query("alpha == 1").itertuples()
    assert cells(page, "placebos", 3) == [with_interval(row.effect, row.low, row.high) for row in effects]


def test_hostile_text_is_shown_as_text(visit):
    page = visit("hostile")
    assert page.locator("script").count() == 2
    for place in "h1", ".example", ".story", "#headline", "#latents", "#limits":
        assert synthetic.HOSTILE in page.text_content(place)
