"""Browser tests of the Watch view."""

import re

from PIL import Image
from playwright.sync_api import expect


def test_playback_can_be_played_stepped_seeked_and_exported(page):
    page.keyboard.press("w")
    page.get_by_role("combobox", name="Method").select_option("agglomerative")
    counter, heading = page.locator(".player output"), page.locator(".watch h3").last
    expect(heading).to_have_text("Merging180 clusters")
    page.get_by_role("button", name="Step forward").click()
    page.keyboard.press("ArrowRight")
    expect(counter).to_contain_text("Step 3 of")
    page.reload()
    expect(counter).to_contain_text("Step 3 of")
    page.get_by_role("slider", name="Step", exact=True).press("End")
    expect(heading).to_have_text("The result3 clusters")
    page.keyboard.press("Space")
    expect(counter).to_contain_text(re.compile(r"Step ([2-9]|1\d) of"))
    page.get_by_role("button", name="Pause").click()
    with page.expect_download() as download_info:
        page.get_by_role("button", name="Save as GIF").click()
    assert (
        Image.open(download_info.value.path()).n_frames
        == int(page.locator(".player input").get_attribute("max")) + 1
    )


def test_long_run_shows_progress_and_can_be_cancelled(page):
    page.keyboard.press("w")
    page.get_by_role("combobox", name="Method").select_option("block-gibbs")
    page.locator(".watch summary").click()
    page.get_by_role("spinbutton", name="n_sweeps").fill("10000000")
    page.keyboard.press("Enter")
    expect(page.locator(".watch .task-progress")).to_contain_text(
        re.compile(r"Sampling: [\d,]+ of 10,000,000")
    )
    expect(page.locator(".watch h3").last).to_contain_text("Sampling")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".watch .task-progress")).to_be_hidden()
    page.get_by_role("combobox", name="Method").select_option("mean-shift")
    expect(page.locator(".watch h3").last).to_have_text("Shifting seeds")


def test_new_start_reruns_with_the_next_seed_and_keys_step_frames(page):
    page.get_by_role("radio", name="Watch").click()
    counter = page.locator(".player output")
    expect(counter).to_contain_text("Step 1 of")
    page.keyboard.press("ArrowRight")
    expect(counter).to_contain_text("Step 2 of")
    page.get_by_role("combobox", name="Method").select_option("block-gibbs")
    expect(counter).to_have_text("Step 1 of 301")
    with page.expect_request("**/tasks/watch") as request_info:
        page.get_by_role("button", name="New start").click()
    assert request_info.value.post_data_json["params"] == {"init_params": "random", "random_state": 1}
    expect(counter).to_have_text("Step 1 of 301")
    page.get_by_role("combobox", name="Method").press("PageDown")
    expect(counter).to_have_text("Step 3 of 301")
