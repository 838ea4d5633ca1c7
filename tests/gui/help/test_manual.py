"""The manual: that it is whole, and reading it in its window."""

import ast
from pathlib import Path
from urllib.parse import urljoin

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QKeySequence, QTextDocument, QTextTable
from PySide6.QtTest import QTest

from runbell import gui
from runbell.gui import theme
from runbell.gui.help import manual
from runbell.gui.help.manual_window import ManualWindow
from runbell.gui.help.opening import PAGES_OF_WINDOWS
from runbell.gui.help.page_view import PageView
from runbell.gui.theme import Tone
from tests.gui.driver import LEFT, PLAIN, task


@pytest.fixture(scope="module")
def addresses():
    sections = [section for page in manual.pages().values() for section in page]
    return {*manual.pages(), *(f"{each.page}#{each.anchor}" for each in sections)}


@pytest.fixture
def reader(qtbot, qapp):
    theme.apply(qapp, dark=False)
    qtbot.addWidget(window := ManualWindow())
    window.resume()
    qtbot.waitUntil(window.isActiveWindow)
    yield window
    theme.apply(qapp, dark=False)


def press(window, keys):
    QTest.keySequence(window.focusWidget(), QKeySequence(keys))


def click_link(page, words):
    link = page.document().find(words, 0, QTextDocument.FindFlag.FindCaseSensitively)
    link.setPosition(link.selectionStart() + 2)
    page.setTextCursor(link)
    QTest.mouseClick(page.viewport(), LEFT, PLAIN, page.cursorRect(link).center())


def top_line(page):
    return page.cursorForPosition(page.rect().adjusted(30, 8, 0, 0).topLeft()).block().text()


def test_every_link_anchor_and_picture_resolves(addresses):
    links, pictures = set(), set()
    for page in manual.pages():
        soup = BeautifulSoup(manual.as_html(page), "html.parser")
        links |= {(page, urljoin(page, link["href"])) for link in soup.select("a[href]")}
        pictures |= {picture["src"] for picture in soup.select("img")}
    assert ("keys.md", "editor.md#keys") in links
    assert {
        (p, to) for p, to in links if to not in addresses and not to.startswith("https://")
    } == set()
    assert pictures
    assert [name for name in pictures if not (manual.FOLDER / name).is_file()] == []


def test_the_headings_are_those_that_a_markdown_parser_finds():
    parser = MarkdownIt().disable("inline")
    for page, sections in manual.pages().items():
        text = (manual.FOLDER / page).read_text("utf-8")
        tags = [token.tag for token in parser.parse(text) if token.type == "heading_open"]
        assert text.startswith("# "), page
        assert [f"h{section.level}" for section in sections] == tags, page


def test_the_contents_have_every_page_once():
    listed = [page for pages in manual.contents().values() for page in pages]
    assert sorted([manual.FRONT_PAGE, *listed]) == sorted(manual.pages())


def test_every_dialog_has_a_page(addresses):
    dialogs = {
        node.name
        for file in Path(gui.__file__).parent.rglob("*.py")
        for node in ast.parse(file.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef) and any("Dialog" in ast.unparse(b) for b in node.bases)
        if "ButtonBox" not in ast.unparse(node.bases[0])
    }
    bases = {"_TimeDialog", "_TypedTimeDialog", "Dialog", "FormDialog", "ListDialog"}
    assert dialogs - bases == PAGES_OF_WINDOWS.keys() - {"OutputWindow"}
    assert set(PAGES_OF_WINDOWS.values()) - addresses == set()


def test_f1_opens_the_manual_and_then_returns_to_where_it_was_left(launch):
    ui = launch()
    ui.press("F1")
    reader = ui.window.help.manual.window
    ui.until(reader.isActiveWindow)
    assert reader.page.address == "README.md"
    click_link(reader.page, "Locks")
    press(reader, "Esc")
    assert not reader.isVisible()
    ui.press("F1")
    assert (reader.isVisible(), reader.page.address) == (True, "locks.md")


@pytest.mark.parametrize(
    ("keys", "address"),
    [("Ctrl+N", "editor.md"), ("Ctrl+I", "importing.md"), ("Ctrl+,", "window.md#settings")],
)
def test_f1_in_a_dialog_opens_its_page_beside_it(launch, keys, address):
    ui = launch(task("job"))
    ui.press(keys)
    press(dialog := ui.dialog(), "F1")
    reader = ui.window.help.manual.window
    ui.until(reader.isActiveWindow)
    assert reader.page.address == address
    QTest.keyClick(reader.windowHandle(), Qt.Key.Key_Escape)
    assert (reader.isVisible(), dialog.isVisible()) == (False, True)


def test_a_link_leads_to_its_heading_and_back(reader):
    reader.open_at("keys.md")
    click_link(reader.page, "keys of its own")
    assert reader.page.address == "editor.md#keys"
    assert reader.page.verticalScrollBar().value() > 0
    assert reader.topics.currentItem().text(0) == "Keys"
    press(reader, "Alt+Left")
    assert reader.windowTitle() == "Keys, and finding things – Runbell manual"
    assert any(isinstance(f, QTextTable) for f in reader.page.document().rootFrame().childFrames())


def test_only_links_to_the_web_leave_the_manual(reader, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    for link in ("https://example.org/a.md", "file:///notes.md", "../README.txt", "mailto:a@b"):
        reader.page.anchorClicked.emit(QUrl(link))
    assert (opened, reader.page.address) == (["https://example.org/a.md"], "README.md")


def test_a_search_leads_to_the_best_section_and_marks_the_words(reader):
    press(reader, "Ctrl+F")
    QTest.keyClicks(reader.search, "LOCKED keyring\r")
    assert reader.page.address == "secrets.md#when-the-keyring-is-locked"
    assert top_line(reader.page) == "When the keyring is locked"
    marked = {mark.cursor.selectedText().lower() for mark in reader.page.extraSelections()}
    assert marked == {"keyring", "locked"}
    reader.open_search("(zzz")
    assert reader.topics.topLevelItem(0).text(0) == "Nothing was found"
    press(reader, "Esc")
    assert reader.topics.topLevelItem(0).text(0) == "First steps"


def test_pictures_fit_the_width_and_the_place_is_kept(reader, qtbot):
    reader.open_at("window.md#timeline")
    page, kind = reader.page, QTextDocument.ResourceType.ImageResource

    def spare():
        picture = page.document().resource(kind, QUrl("images/timeline.png"))
        return page.viewport().width() - picture.width()

    assert 0 < spare() < 50
    reader.resize(reader.width() - 120, reader.height())
    qtbot.waitUntil(lambda: page.viewport().width() < reader.width() - 200 and 0 < spare() < 50)
    assert top_line(page) == "Timeline"


def test_it_follows_the_theme(reader, qapp, qtbot):
    theme.apply(qapp, dark=True)

    def ink():
        return reader.page.document().find("Locks").charFormat().foreground().color()

    qtbot.waitUntil(lambda: ink() == theme.color(Tone.ACCENT))


def test_tab_leaves_the_page_and_ctrl_down_goes_to_a_link(reader, qtbot):
    page = reader.findChild(PageView)
    page.go_to("window.md")
    reader.activateWindow()
    page.setFocus()
    qtbot.waitUntil(page.hasFocus)
    QTest.keySequence(page, QKeySequence("Ctrl+Down"))
    assert page.textCursor().charFormat().isAnchor()
    QTest.keyClick(page, Qt.Key.Key_Tab)
    assert not page.hasFocus()
