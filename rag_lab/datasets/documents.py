"""The text of a PDF, Word or HTML file."""

import io
import re
import threading
import unicodedata
import warnings
import zipfile
from copy import copy
from itertools import accumulate
from typing import Any, NamedTuple

from charset_normalizer.utils import any_specified_encoding

from rag_lab.datasets import files
from rag_lab.errors import InputError

LIBRARIES = ("pypdfium2", "mammoth", "markdownify")
SUFFIXES = (".pdf", ".docx", ".html", ".htm", ".xhtml")

_PDFIUM = threading.Lock()  # PDFium is not thread-safe
_JAPANESE = "\u3001\u3005\u3041-\u30ff\u3400-\u9fff\uff0c"
_WRAPPED = re.compile(f"[{_JAPANESE}]\n[{_JAPANESE}。]")
_HYPHENATED = re.compile(r"\b(\w+)[\x02\ufffe](\w+)")  # PDFium's marks for a hyphen at a line's end
_NOT_CONTENT = "title, script, style, template, noscript, nav, svg, rt, rp, [hidden]"
# Marks inside a sentence would stand between the words that people see and quote.
_INLINE = ["a", "b", "strong", "i", "em", "code", "kbd", "samp", "img"]
_BLOCKS = "address, aside, center, details, fieldset, figure, footer, form, header, legend, main, option, summary"
_RUBY = re.compile(rb"<w:(rt|rubyPr)>.*?</w:\1>|</?w:ruby(?:Base)?>", re.DOTALL)


class Parsed(NamedTuple):
    text: str = ""
    page_starts: tuple[int, ...] = ()
    problem: str = ""
    """Why there is no text: a sentence to follow the file's name."""


def parse(data: bytes, suffix: str) -> Parsed:
    """Takes bytes and raises nothing, so that any worker can run it."""
    try:
        if suffix == ".pdf":
            return _pdf(data)
        return Parsed(
            _word(data) if suffix == ".docx" else _markdown(files.decode(data, "", any_specified_encoding(data)))
        )
    except InputError as error:
        return Parsed(problem=str(error).strip())
    except RecursionError:
        return Parsed(problem="is nested too deeply. Save it as text.")
    except Exception as error:  # each parser has errors of its own for a damaged file
        return Parsed(problem=f"cannot be read ({str(error).rstrip('.')}). Save it again, without a password.")


def _pdf(data: bytes) -> Parsed:
    import pypdfium2

    with _PDFIUM:
        pdf = pypdfium2.PdfDocument(data)
        try:
            raw = [page.get_textpage().get_text_range() for page in pdf]
        finally:
            pdf.close()
    compounds = set(re.findall(r"\b(?=(\w+-\w+))", "\n".join(raw).lower()))

    def rejoin(word: re.Match[str]) -> str:
        """A hyphen at a line's end stays only in a word that has it elsewhere too."""
        return ("-" if f"{word[1]}-{word[2]}".lower() in compounds else "").join(word.groups())

    pages = [_page(_HYPHENATED.sub(rejoin, page)) + "\n\n" for page in raw]
    return Parsed("".join(pages), tuple(accumulate(map(len, pages[:-1]), initial=0)))


def _page(raw: str) -> str:
    text = files.unix_lines(raw).replace("\ufffe", "")
    unmapped = len(re.findall("[\x00-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]", text))
    if unmapped > 0.3 * len(text):  # a font that does not say which characters it draws
        return ""
    text = re.sub("[\x00-\x08\x0b-\x1f]", "", text)
    # Ligatures, and the radicals that some fonts give for the kanji that look like them.
    text = re.sub("[\ufb00-\ufb06\u2f00-\u2fd5]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    # Japanese wraps in the middle of a word: rejoin lines that ran to the margin.
    lines = [line.strip() for line in text.split("\n")]
    margin = 0.7 * sorted(map(len, lines))[len(lines) * 4 // 5]
    return "".join(
        line if len(line) >= max(margin, 15) and _WRAPPED.match(f"{line[-1]}\n{following}") else f"{line}\n"
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
    ).strip()


def _word(data: bytes) -> str:
    import mammoth

    archive, plain = files.open_archive(data, ""), io.BytesIO()
    with zipfile.ZipFile(plain, "w") as parts:  # mammoth would drop a word together with its ruby reading
        for name in archive.namelist():
            parts.writestr(name, _RUBY.sub(b"", archive.read(name)))
    return _markdown(mammoth.convert_to_html(plain, convert_image=lambda image: []).value)


def _markdown(html: str) -> str:
    """Headings, lists and tables keep their Markdown marks, which the `markdown` chunker reads."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    with warnings.catch_warnings(action="ignore"):  # that the markup looks like XML, or like a file's name
        soup = BeautifulSoup(files.unix_lines(html), "lxml")
    for element in soup.select(_NOT_CONTENT):
        element.extract()
    for element in soup.select(_BLOCKS):  # markdownify would run their words together
        element.name = "div"
    for element in soup.select("sup"):  # 10 to the 3 is not 103
        if element.text[:1].isdigit() and str(element.previous_element)[-1:].isdigit():
            element.insert(0, "^")
    for table in soup.select("table:has([rowspan])"):
        _unmerge(table)
    converter = MarkdownConverter(
        strip=_INLINE,
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        wrap=True,
        wrap_width=None,
    )
    return re.sub(r"\n{3,}", "\n\n", converter.convert_soup(soup)).strip()


def _unmerge(table: Any) -> None:
    """Repeat a cell in each row that it spans, or the cells beside it would move under the wrong heading."""

    def span(cell: Any, way: str) -> int:
        return int(count) if (count := cell.get(way, "")).isdecimal() else 1

    above: list[tuple[int, int, Any]] = []  # a cell's column, the rows that it has left, and the cell
    for row in table.select(":scope > tr, :scope > * > tr"):
        own, placed, column = row.find_all(["td", "th"], recursive=False), [], 0
        while own or above:
            if above and (not own or above[0][0] <= column):
                _, left, cell = above.pop(0)
                cell = copy(cell)
            else:
                cell = own.pop(0)
                left = span(cell, "rowspan")
            row.append(cell)
            placed.append((column, left - 1, cell))
            column += span(cell, "colspan")
        above = [each for each in placed if each[1] > 0]
