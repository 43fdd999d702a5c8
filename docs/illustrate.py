"""Run the manual's code, and renew the output and the pictures that it shows: python docs/illustrate.py [PAGE ...].

A `text` block straight after a block of code holds what that code prints. The pictures between it and the next
block of code are the figures that it draws, in order. A page's blocks share their names and a scratch folder.

Commands are run in the tutorials alone. Of what they print, a page shows only the paragraphs that it already quotes,
which are known by their first words. An empty `text` block takes them all.
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

from bayesfda.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(
    r"""
    ^```(?P<language>python|sh)\n (?P<code>.*?) ^```\n
    (\n```text\n (?P<output>.*?) ^```\n)?
    (?P<prose>.*?) (?=^```(python|sh)\n|\Z)
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
PICTURE = re.compile(r"!\[[^]]*\]\(([^)]+)\)")
FIRST_WORDS = 3
DOTS_PER_INCH = 110
COLOURS = 128  # a palette makes the files a third of the size


@dataclass(frozen=True)
class Example:
    """A block of code, and what its page shows of it."""

    language: str
    code: str
    output: str | None
    place_of_output: slice
    pictures: list[Path]


@dataclass(frozen=True)
class Result:
    example: Example
    printed: str
    figures: list[Figure]


def pictures_in(text: str, page: Path) -> list[Path]:
    return [(page.parent / link).resolve() for link in PICTURE.findall(text)]


def examples_of(page: Path) -> list[Example]:
    return [
        Example(
            language=found["language"],
            code=found["code"],
            output=found["output"],
            place_of_output=slice(*found.span("output")),
            pictures=pictures_in(found["prose"], page),
        )
        for found in EXAMPLE.finditer(page.read_text("utf-8"))
        if found["language"] == "python" or page.parent.name == "tutorials"
    ]


def run(page: Path) -> Iterator[Result]:
    """Run each example in the current folder."""
    Path("examples").symlink_to(ROOT / "examples")
    names: dict[str, object] = {}
    for example in examples_of(page):
        if example.language == "python":
            printed = run_python(example.code, names)
        else:
            printed = quoted(run_command(example.code), example.output)
        lines = [line.rstrip() + "\n" for line in printed.splitlines()]
        yield Result(example, "".join(lines), [pyplot.figure(number) for number in pyplot.get_fignums()])
        pyplot.close("all")


def run_python(code: str, names: dict[str, object]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def run_command(code: str) -> str:
    """In this process, which spares the imports."""
    match shlex.split(code.replace("\\\n", "")):
        case ["python", script]:
            return run_python(Path(script).read_text("utf-8"), {"__name__": "__main__"})
        case ["bayesfda", *arguments]:
            result = CliRunner().invoke(app, arguments, env={"COLUMNS": "100"}, catch_exceptions=False)
            if result.exit_code:
                raise RuntimeError(f"{code}failed with:\n{result.output}")
            return result.stdout
    raise ValueError(f"A tutorial's block must be one call of bayesfda or of a script, not:\n{code}")


def quoted(printed: str, shown: str | None) -> str:
    if not shown:
        return printed
    paragraphs = by_first_words(printed)
    if lost := by_first_words(shown).keys() - paragraphs.keys():
        raise ValueError(f"No paragraph begins with {lost} in:\n{printed}")
    return "\n\n".join(paragraphs[opening] for opening in by_first_words(shown))


def by_first_words(text: str) -> dict[str, str]:
    paragraphs = {}
    for paragraph in text.strip().split("\n\n"):
        first_line = paragraph.partition("\n")[0]
        paragraphs[" ".join(first_line.split()[:FIRST_WORDS])] = paragraph
    return paragraphs


def renew(page: Path) -> None:
    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        results = list(run(page))
    for result in reversed(results):  # so that the places of earlier outputs stay as they are
        example = result.example
        if example.output is not None:
            text = text[: example.place_of_output.start] + result.printed + text[example.place_of_output.stop :]
        if example.pictures:
            for figure, picture in zip(result.figures, example.pictures, strict=True):
                save(figure, picture)
    page.write_text(text, "utf-8")


def save(figure: Figure, path: Path) -> None:
    figure.savefig(drawn := io.BytesIO(), dpi=DOTS_PER_INCH, bbox_inches="tight")
    Image.open(drawn).convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=3).save(path, optimize=True)


def shows_results(page: Path) -> bool:
    return any(example.pictures or example.output is not None for example in examples_of(page))


if __name__ == "__main__":
    pyplot.switch_backend("agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or filter(shows_results, PAGES):
        print(page.relative_to(ROOT))
        renew(page)
