"""Between a file's bytes and its tree of elements."""

import json
import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from umbel.core.errors import UmbelError, shorten

MAX_BYTES = 50_000_000
MAX_NESTING = 150

_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*\?>")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
# What XML 1.0 cannot hold, the carriage return that its parsers rewrite, and what would pass for an escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-F]{4})")
_ESCAPE = re.compile(r"_x(?!D[89A-F])([0-9A-F]{4})_")


def parse_xml(file: Path) -> Element:
    text = _decoded(_bytes_of(file))
    if not text.strip():
        raise UmbelError("It is empty.")
    if declaration := _DECLARATION.match(text):  # It has served, and a parser allows no blank line above it.
        text = "\n" * declaration[0].count("\n") + text[declaration.end() :]
    parser = DefusedXMLParser(target=TreeBuilder())
    parser.parser.specified_attributes = True  # A DOCTYPE's default values can multiply as entities do.
    try:
        parser.feed(text)
        root: Element = parser.close()
    except DefusedXmlException:
        remedy = "Write their text in their place."
        raise UmbelError("It declares entities, which are not read.", remedy=remedy) from None
    except (ParseError, ValueError) as error:
        raise UmbelError(f"It is not well-formed XML ({shorten(str(error), 120)}).") from None
    level = [root]
    for _ in range(MAX_NESTING):
        level = [child for element in level for child in element]
    if level:
        raise UmbelError(f"Its elements are nested more than {MAX_NESTING} deep.")
    return root


def serialise_xml(root: Element) -> str:
    """Changes the tree: it is indented, and its text is escaped."""
    for element in root.iter():
        element.text = element.text and _escaped(element.text)
        element.attrib = {name: _escaped(value) for name, value in element.attrib.items()}
    indent(root)
    for row in (*root.iter("Mean"), *root.iter("Dim")):  # A matrix reads best with a row on a line.
        row.text = None
        for value in row:
            value.tail = None
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def unescaped(text: str) -> str:
    """Only for text that Umbel wrote: in anyone else's, _x0041_ means itself."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _bytes_of(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UmbelError(f"{getattr(error, 'strerror', error)}.") from error
    if len(data) > MAX_BYTES:
        raise UmbelError(f"It is larger than {MAX_BYTES // 10**6} MB, the limit for DMSL.")
    return data


def _decoded(data: bytes) -> str:
    """The XML parser would do this, but it knows no multi-byte encoding other than UTF-8 and UTF-16."""
    encoding: str = json.detect_encoding(data)  # JSON and XML tell Unicode's forms apart alike.
    declared = _DECLARED_ENCODING.match(data)
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    if declared and not declared[1].lower().startswith(b"utf"):
        encoding = declared[1].decode()
    try:
        return data.decode(encoding)
    except LookupError:
        raise UmbelError(f"It declares the encoding '{encoding}', which is not known.") from None
    except UnicodeError:
        raise UmbelError(
            f"It is not text in {encoding}.",
            remedy='If it is XML, name its encoding on the first line, as in <?xml version="1.0"'
            ' encoding="windows-1250"?>.',
        ) from None
