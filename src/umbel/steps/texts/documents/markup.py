"""The words of an HTML page or fragment, and the lines that many texts share."""

import re
from collections import Counter
from collections.abc import Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

_UNSEEN = "script, style, template, noscript, svg, iframe, head"
_AROUND_THE_TEXT = """nav, aside, footer, button, select, body > header, [hidden], [aria-hidden=true],
    [role=navigation], [role=banner], [role=contentinfo], [role=complementary]"""
_BLOCK = re.compile(r"(?i)<(?=/?(?:p|div|br|hr|li|dd|dt|tr|td|th|h[1-6]|blockquote|pre|section|figcaption)\b)")
_MARKUP = re.compile(r"</[a-zA-Z]\w{0,20}>|<(?:br|p|img|a)\b[^<>]{0,500}>|&(?:[a-z]{2,8}|#\w{2,7});")
_TAG = re.compile(r"</?[a-zA-Z][^<>]{0,500}>")
_SURELY_MARKUP = re.compile(r"</[a-zA-Z]\w{0,20}>|<br ?/?>|<(?:img|a) \w+=|&(?:[a-z]{2,8}|#\w{2,7});")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?…\]])[ \t]+")
_POSTED_FIRST = re.compile(r"The post [^\n]{1,300} (?:appeared first|first appeared) on [^\n]{1,100}")
_BREAK = "\u2029"
_MOST_TAGS_UNCLOSED = 20_000
_FEWEST_REPEATS, _SHARE_THAT_REPEATS = 4, 0.55


def plain(text: str) -> str:
    """A text that may hold markup, without it. Markup that was escaped once too often goes too."""
    if not _MARKUP.search(text):
        return text
    words = _words(text)
    # Among real tags an escaped one is meant to be seen, and so is a lone <p> in a sentence.
    return _words(words.replace("\n", _BREAK)) if not _TAG.search(text) and _SURELY_MARKUP.search(words) else words


def _words(html: str) -> str:
    return _lines(_without(_tree(html), _UNSEEN).body)


def page_of(html: str) -> tuple[str, str]:
    """The title and the text, without what the site puts around every page."""
    tree = _tree(html)
    title = _lines(tree.css_first("title") or tree.css_first("h1"))
    articles = _without(tree, f"{_UNSEEN}, {_AROUND_THE_TEXT}").css("article")
    whole, parts = _lines(tree.body), map(_lines, (*articles[:1], tree.css_first("main")))
    return title, next((part for part in parts if 2 * len(part) > len(whole)), whole)


def _tree(html: str) -> LexborHTMLParser:
    html = _BLOCK.sub(f"{_BREAK}<", html)
    if html.count("<") - 2 * html.count("</") > _MOST_TAGS_UNCLOSED:  # Parsing takes the square of the depth.
        html = re.sub(r"(?i)<(?!/?(?:script|style|title)\b)[^<>]*>", "", html)
    return LexborHTMLParser(html)


def _without(tree: LexborHTMLParser, selector: str) -> LexborHTMLParser:
    for node in reversed(tree.css(selector)):
        node.decompose(recursive=False)
    return tree


def _lines(node: LexborNode | None) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in node.text().split(_BREAK)))) if node else ""


def without_boilerplate(texts: Sequence[str]) -> list[str]:
    """Drops the sentences and lines that most of the texts start or end with, unless nothing else is left of one."""
    split = [_SENTENCE_END.split(_POSTED_FIRST.sub("", text) if "The post " in text else text) for text in texts]
    counts = Counter(line for lines in set(map(tuple, split)) for line in set(lines))
    limit = max(_FEWEST_REPEATS, _SHARE_THAT_REPEATS * len(set(texts)))
    rare = ([index for index, line in enumerate(lines) if counts[line] < limit and line.strip()] for lines in split)
    return ["\n".join(lines[at[0] : at[-1] + 1] if at else lines) for lines, at in zip(split, rare, strict=True)]
