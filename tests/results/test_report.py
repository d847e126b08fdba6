import json
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from scen.errors import ScenError
from scen.results.reports.report import render_report
from tests.results.published import (
    LABELS,
    as_first_released,
    publish,
    publish_config,
    publish_final,
    publish_history,
    publish_members,
    publish_pictures,
    publish_run,
    publish_scores,
)

ANSWERS = [
    *[(("red", "hat"), True, ("red", "hat"))] * 3,
    (("red", "hat"), True, ("blue", "hat")),
    *[(("red", "cup"), False, ("blue", "cup"))] * 3,
    (("red", "cup"), False, ("red", "cup")),
    (("blue", "hat"), False, ("blue", "cup")),
]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser):
    """Opens a report, which must fit a phone and a monitor, need no other file and raise no error."""
    page = browser.new_page()
    troubles = []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.url.startswith("data:") or troubles.append(request.url))

    def show(html):
        page.set_content(html)
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth == 192)")
        assert page.locator("script, b:text-is('x'), i:not(.key)").count() == 0
        assert troubles == []
        return page

    yield show
    page.close()


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def scored_run(store, answers, split="val", **columns):
    run = publish_run(store, "a", **columns)
    publish_history(store, run, [10, 30, 20])
    publish_scores(store, run, split, 30, answers)
    return run


def test_a_run_shows_its_test_figures(store, show):
    run = scored_run(store, ANSWERS, "test")
    publish_scores(store, run, "val", 44, ANSWERS[:1])
    publish_scores(store, run, "test", 11, ANSWERS[:2], fingerprint="e" * 16)
    publish_pictures(store)
    page = show(render_report(store, run_id="a-0"))
    assert texts(page, "#split strong") == ["test"]
    assert texts(page, ".tile strong") == ["21.0%", "25.0%", "15.0%", "63.0%"]
    assert texts(page, "#metrics tbody tr")[0] == "AUC 30.0 60.0 90.0 15.0 30.0 45.0"
    assert page.locator("polyline").first.get_attribute("points") == "0.0,0.0 50.0,37.5 100.0,100.0"
    assert texts(page, ".chart figcaption")[1:] == ["total", "validation AUC epoch 2, kept"]
    assert texts(page, "#states tbody tr") == ["red 8 50 75 25", "blue 1 100 – 100"]
    assert texts(page, "#states h2") == ["The state is right for 55.6%"]
    assert texts(page, "#held-out tbody tr") == ["blue hat blue cup 1 0", "red cup blue cup 4 25"]
    assert texts(page, "#objects tbody tr") == ["hat 5 80 100 0", "cup 4 100 – 100"]
    assert texts(page, "#confusions tbody tr") == [
        "red cup unseen blue cup 3 75",
        "blue hat unseen blue cup 1 100",
        "red hat blue hat 1 25",
    ]
    assert texts(page, "#right figcaption") == ["red cup p = 0.12"]
    assert texts(page, "#wrong figcaption")[:3] == [
        "blue cup truly red cup p = 0.20",
        "blue cup truly blue hat p = 0.11",
        "blue cup truly red cup p = 0.17",
    ]


def test_a_final_model_shows_its_held_out_runs_figures_and_coverage(store, show):
    run = scored_run(store, ANSWERS, "test")
    assert "Precision against" not in render_report(store, run_id="a-0")
    points = [(0.9, 92, 10), (0.7, 78, 25), (0.5, 80, 50), (0.1, 55, 100)]
    rows = [{"run_id": "z-0", "probability": p, "precision": y, "coverage": x} for p, y, x in points]
    publish(store, "coverage", "z-0", rows)
    publish_final(store, run)
    page = show(render_report(store, run_id="z-0"))
    assert texts(page, ".kind") == ["SCEN · Final model z-0"]
    assert "The figures are those of run a-0" in texts(page, "#final")[0]
    assert texts(page, ".tile strong")[0] == "21.0%"
    assert "run a-0 on its validation and test images" in texts(page, "#coverage p")[0]
    assert (
        page.locator("#coverage polyline").get_attribute("points")
        == "10.0,8.0 25.0,22.0 50.0,20.0 100.0,45.0"
    )
    assert texts(page, "#coverage tbody tr")[:3] == ["95% not reached –", "90% 10.0% 0.90", "80% 50.0% 0.50"]


def test_labels_and_file_names_stay_text(store, show):
    scored_run(store, [((label, label), False, (label, "cup")) for label in LABELS], dataset=LABELS[0])
    publish_pictures(store)
    page = show(render_report(store, run_id="a-0"))
    assert page.title() == "<b>x</b>, run a-0 · SCEN"
    assert texts(page, "#split strong") == ["validation"]
    assert sorted(texts(page, "#states td:first-child")) == sorted(LABELS)
    assert texts(page, "#wrong b bdi:first-child") == LABELS
    assert page.locator("img").first.get_attribute("alt") == '"><i>0.png'


def test_the_page_follows_the_browsers_theme(store, show):
    scored_run(store, ANSWERS)
    page = show(render_report(store, run_id="a-0"))
    reds = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        style = page.evaluate(
            "(({color, backgroundColor}) => [color, backgroundColor])(getComputedStyle(document.body))"
        )
        reds.append([int(re.search(r"\d+", colour)[0]) > 128 for colour in style])
    assert reds == [[False, True], [True, False]]


def test_any_methods_losses_are_drawn_and_a_single_fit_has_no_course(store):
    run = scored_run(store, ANSWERS, method="mine:Own")
    publish_history(store, run, [10, 30], losses=json.dumps({"total": 2, "triplet_margin": 1}))
    assert "triplet margin" in render_report(store, run_id="a-0")
    publish_history(store, run, [10], loss_total=None, losses="{}")
    assert not re.search("Losses|<h2>Validation|Nothing to draw", render_report(store, run_id="a-0"))


def test_an_ablation_says_what_won_and_how_it_differs(store, show):
    variants = {
        "classifiers": publish_config(store, "a", [1, 1], {"loss.beta": 0}),
        "stm": publish_config(store, "b", [1, 2], {"loss.beta": 0.5}),
        "both": publish_config(store, "c", [9, 9], {"loss.beta": 0.5}, label=LABELS[0]),
    }
    publish_history(store, variants["both"][0], [10, 20])
    publish_members(store, LABELS[0], "ablation", variants)
    page = show(render_report(store, name=LABELS[0]))
    assert texts(page, ".kind, h1") == ["SCEN · Ablation", "<b>x</b>"]
    assert texts(page, "#verdict h2") == ["“<b>x</b>” beats “classifiers alone”, and gains the most"]
    assert texts(page, ".gain > :last-child") == ["the baseline", "no clear difference", "better"]
    assert "State Transition Module" in texts(page, ".gain")[1]
    assert texts(page, "#differences tbody tr") == ["loss.beta 0 0.5 0.5"]
    assert texts(page, "#seeds tbody tr")[1] == "+ STM b 10.0 20.0"
    assert page.locator("polyline").count() == 4


def test_a_study_that_its_start_won_says_so_once(store, show):
    runs = publish_config(store, "a", [4, 5])
    publish_members(store, "taus", "study", {"start": runs, "best": runs})
    publish(
        store,
        "trials",
        "taus",
        [{"study": "taus", "number": 0, "status": "complete", "value": 1, "params": "{}"}],
    )
    page = show(render_report(store, name="taus"))
    assert texts(page, "#verdict h2") == ["The starting config won: no trial beat it"]
    assert f"{store.uri}/studies/taus/best.yaml" in texts(page, "#verdict code")
    assert page.locator("#figures tbody tr").count() == 1
    assert "+0.0" not in page.content()


def test_tables_of_the_first_release_have_reports(store):
    variants = {"best": publish_config(store, "a", [9, 9]), "start": publish_config(store, "b", [1, 1])}
    publish_history(store, variants["best"][0], [10, 20])
    publish_members(store, "taus", "study", variants)
    as_first_released(store)
    assert "method <b>scen</b>" in render_report(store, run_id="a-0")
    html = render_report(store, name="taus")
    assert "“best config” cannot be judged against “starting config” yet: +80.0 AUC." in html
    assert "<code>scen evaluate RUN</code> gives the interval" in html


def test_a_study_shows_its_trials_before_any_retraining(store, show):
    outcomes = [("complete", 20), ("pruned", 40), ("complete", 30), ("failed", None), ("running", None)]
    trials = [
        {"study": "taus", "number": number, "status": status, "value": value, "error": LABELS[0]}
        | {"params": json.dumps({"contrast.tau_state": number / 3})}
        for number, (status, value) in enumerate(outcomes)
    ]
    publish(store, "trials", "taus", trials)
    publish(store, "importances", "taus", [{"study": "taus", "parameter": "loss.beta", "importance": 0.75}])
    page = show(render_report(store, name="taus"))
    assert texts(page, "#trials tbody tr") == ["2 30.0 0.667 –", "0 20.0 0 –"]
    assert page.locator("#search polyline").get_attribute("points") == "0.0,100.0 100.0,100.0 100.0,50.0"
    assert page.locator("#search circle").count() == 3
    assert texts(page, "#importances tr") == ["loss.beta 75"]
    assert texts(page, "#failures p") == ["1 × <b>x</b>"]


def test_imported_features_have_no_gallery(store):
    scored_run(store, ANSWERS, backbone="imported")
    html = render_report(store, run_id="a-0")
    assert "this run used imported features" in html
    assert "<img" not in html


def test_a_run_with_nothing_defined_still_has_a_page(store):
    publish_run(store, "a")
    assert "has no scores" in render_report(store, run_id="a-0")


def test_the_page_stays_small_at_the_size_of_cgqa(store):
    pairs = [(f"state {index % 413}", f"object {index % 674}") for index in range(1040)] * 7
    scored_run(store, [(pair, False, pairs[index - index % 2]) for index, pair in enumerate(pairs)])
    publish_pictures(store)
    html = render_report(store, run_id="a-0")
    assert html.count("<img") == 24
    assert "403 more" in html and "664 more" in html
    assert len(html) < 500_000


def test_unknown_runs_and_names_get_a_remedy(store):
    publish_members(store, "parts", "ablation", {"both": [publish_run(store, "a")]})
    publish(store, "trials", "taus", [{"study": "taus"}])
    with pytest.raises(ScenError, match=r"or study called 'tau'\. It has: parts, taus\."):
        render_report(store, name="tau")
    with pytest.raises(ScenError, match="no published run 'b-0'"):
        render_report(store, run_id="b-0")
    with pytest.raises(ScenError, match="Give either"):
        render_report(store)
