"""What a user does on the canvas."""

import re

from playwright.sync_api import expect

expect.set_options(timeout=90_000)


def node(page, name):
    return page.locator(f'.react-flow__node[data-id="{name}"]')


def has_status(page, name, status):
    expect(node(page, name)).to_have_class(re.compile(rf"\b{status}\b"))


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=8)
    page.mouse.up()


def middle(locator):
    locator.hover()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drop(page, step, x, y=180):
    page.get_by_label("Search the steps").fill(step)
    drag(page, middle(page.locator(f'[data-step="{step}"]')), (x, y))
    expect(page.get_by_label("The node's name")).to_have_value(step)


def connect(page, source, target):
    drag(page, middle(node(page, source).locator(".source").first), middle(node(page, target).locator(".target").first))


def fill(page, option, text):
    page.locator(f"#field-{option}").fill(text)
    page.keyboard.press("Tab")


def press(page, words):
    page.locator("#bar").get_by_text(words, exact=True).click()


def downloaded(page, words):
    with page.expect_download() as download:
        page.get_by_role("link", name=words).click()
    return download.value.path()


def report(page):
    return page.frame_locator("#output iframe")


def save(page):
    press(page, "Save")
    expect(page.locator("#saved")).to_have_text("saved")
