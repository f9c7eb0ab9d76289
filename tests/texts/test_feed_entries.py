"""The dates and texts of entries, and what is said of those that cannot be read."""

import gzip
from xml.sax.saxutils import escape

import pandas as pd
import pytest

import umbel
from benchmarks.feeds import serving
from umbel.steps.texts.documents.feeds import feed_of
from umbel.steps.texts.documents.gathering import gathered


def rss(*items, head=""):
    return f"<rss version='2.0'><channel>{head}{''.join(f'<item>{item}</item>' for item in items)}</channel></rss>"


def atom(*entries):
    body = "".join(f"<entry>{entry}</entry>" for entry in entries)
    return f"<feed xmlns='http://www.w3.org/2005/Atom'>{body}</feed>"


def dated(text, head=""):
    return feed_of("feed", rss(f"<title>a</title><pubDate>{text}</pubDate>", head=head).encode())


ZONES = ["Asia/Tokyo", "Europe/Berlin", "Australia/Sydney", "Europe/London", "Australia/Adelaide", "Pacific/Auckland"]
ZONES += ["America/St_Johns", "America/Chicago", "Europe/Moscow", "Asia/Kolkata", "Europe/Athens", "Asia/Seoul"]
SPELLINGS = ["%a, %d %b %Y %H:%M:%S %Z", "%d %b %y %H:%M %z", "%Y-%m-%d %H:%M:%S %Z", "%Y-%m-%dT%H:%M:%S.000%z"]
SPELLINGS += ["%a %b %d %H:%M:%S %Z %Y", "%A, %B %d, %Y %I:%M %p %Z", "%a, %d %b %Y %H:%M:%S GMT%z (%Z)"]


@pytest.mark.parametrize("zone", ZONES)
def test_a_date_is_the_instant_that_the_zone_database_gives(zone):
    for time in (pd.Timestamp("2024-01-05 00:30", tz=zone), pd.Timestamp("2024-07-03 18:05", tz=zone)):
        for spelling in (*SPELLINGS, f"%d.%m.%Y %H:%M {zone}"):
            feed = dated(time.strftime(spelling))
            assert (feed.entries[0].date, feed.notes) == (f"{time.tz_convert('UTC'):%Y-%m-%d %H:%M:%S}", []), spelling


@pytest.mark.parametrize(
    "text", ["Tue, 05 Mar 2024 10:30:00", "5 Mar 2024 10:30", "Di, 05 Mar 2024 10:30:00", "2024/03/05 10:30"]
)
def test_a_date_with_no_zone_is_kept(text):
    assert dated(text).entries[0].date == "2024-03-05 10:30:00"


def test_dates_in_doubt():
    assert dated("5 Mar 2024 10:30 CST", "<language>zh-CN</language>").entries[0].date == "2024-03-05 02:30:00"
    assert "unknown zone XQT" in dated("5 Mar 2024 10:30 XQT").notes[0]
    for text in ("yesterday", "03/04/2024", "31 Feb 2024 10:30 GMT", "5 Mar 2024 10:30 +9999", "9" * 80):
        feed = dated(text)
        assert (feed.entries[0].date, "could not be read" in feed.notes[0]) == ("", True)


HTML = "<p>Fish &amp; chips</p><p>are <b>good</b></p>"
TEXTS = {
    atom("<summary type='text'>Use &lt;p&gt; and &lt;/p&gt; for &amp;amp;</summary>"): "Use <p> and </p> for &amp;",
    atom("<content type='text'>&lt;p&gt;Shown&lt;/p&gt;</content>"): "<p>Shown</p>",
    atom("<summary>A &lt;script&gt; or &lt;a&gt; tag</summary>"): "A <script> or <a> tag",
    atom(f"<summary>{escape(HTML)}</summary>"): "Fish & chips\nare good",
    atom(f"<content type='html'>{escape(escape(HTML))}</content>"): "Fish & chips\nare good",
    rss(f"<description>{escape(escape(HTML))}</description>"): "Fish & chips\nare good",
    rss(f"<description><![CDATA[{escape(HTML)}]]></description>"): "Fish & chips\nare good",
    rss(f"<description>{escape('<p>Write <code>&lt;b&gt;x&lt;/b&gt;</code></p>')}</description>"): "Write <b>x</b>",
    rss(f"<description>{escape('The &lt;p&gt; tag')}</description>"): "The <p> tag",
}


@pytest.mark.parametrize("feed", TEXTS)
def test_the_text_of_an_entry(feed):
    (entry,) = feed_of("feed", feed.encode()).entries
    assert entry.summary == entry.body == TEXTS[feed]


@pytest.mark.parametrize("feed", [atom, rss])
def test_a_title_that_is_only_a_tag(feed):
    assert feed_of("feed", feed("<title>&lt;p&gt;</title>").encode()).entries[0].title == "<p>"


WORD = rss("<title>Погода</title>")
DECLARED = "<?xml version='1.0' encoding='UTF-8'?>" + WORD
ANSWERS = [
    ({"Content-Type": "text/xml; Charset=KOI8-R"}, WORD.encode("koi8-r")),
    ({"Content-Type": 'Application/RSS+XML;CHARSET="windows-1251"'}, DECLARED.encode("cp1251")),
    ({"Content-Type": "text/xml"}, WORD.encode()),
    ({}, WORD.encode()),
    ({"Content-Type": "text/xml; charset=iso-8859-1"}, DECLARED.encode()),
    ({"Content-Type": "text/xml; charset=iso-8859-1"}, WORD.encode("utf-16")),
    ({"Content-Encoding": "x-gzip"}, gzip.compress(WORD.encode())),
    ({"Content-Encoding": "identity, GZIP"}, gzip.compress(WORD.encode())),
    ({"Content-Encoding": "none"}, WORD.encode()),
]


@pytest.mark.parametrize(("headers", "body"), ANSWERS, ids=range(len(ANSWERS)))
def test_the_headers_of_an_answer(headers, body):
    with serving(lambda request: (200, headers, body)) as site:
        found = gathered([site], 10, False, None)
    assert ([entry.title for entry in found.feeds[0].entries], found.notes) == (["Погода"], [])


def test_a_guessed_encoding_is_said_and_can_be_named(tmp_path):
    (path := tmp_path / "feed.xml").write_bytes(WORD.encode("koi8-r"))
    assert "--encoding" in gathered([path], 1, True, None).notes[0]
    found = gathered([path], 1, True, "koi8-r")
    assert (found.feeds[0].entries[0].title, found.notes) == ("Погода", [])


def test_no_entry_vanishes_unsaid(tmp_path):
    stories = [f"<title>{word} dough {place}</title>" for place, word in enumerate(["bake", "knead"] * 3)]
    items = [*stories, stories[0], "<link>http://site.example/1</link>", "<title><![CDATA[open", *stories[:2]]
    (path := tmp_path / "feed.xml").write_text(rss(*items))
    result = umbel.texts(path, k=2)
    notes = " ".join(result.notes)
    assert len(result.to_pandas()) == len(stories)
    for words in ("XML is broken", "2 of its entries had no title", "2 of its entries could not", "Dropped 1 entry"):
        assert words in notes


@pytest.mark.parametrize("step", [umbel.texts, umbel.words])
def test_files_of_text_say_what_was_guessed(step, tmp_path):
    texts = [f"Le café et la crème {word} à Noël, déjà très chers" for word in ("brûlée", "glacée", "fraîche") * 2]
    (lines := tmp_path / "lines.txt").write_bytes("\n\n".join(texts).encode("cp1252"))
    (folder := tmp_path / "letters").mkdir()
    for place, text in enumerate(texts):
        (folder / f"{place}.txt").write_bytes(text.encode("cp1252"))
    notes = " ".join(step(lines).notes)
    assert "--encoding" in notes
    assert "5 lines set aside (blank)" in notes
    assert "0.txt: The text is not valid Unicode" in " ".join(step(folder).notes)
