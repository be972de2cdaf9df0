"""Draws the tables that benchmark.py prints as one chart, in SVG.

    python tools/scripts/draw_benchmark.py docs/performance.md docs/performance.svg

Each model gets a bar for tsvm and a dot for each peer, as speeds over the fastest peer's. Any other
text in the file is passed over. It needs nothing beyond Python itself.
"""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

OURS = "tsvm"
COLOURS = {OURS: "#8fbfe8", "libtorch": "#d55e00", "ONNX Runtime": "#222222", "OpenVINO": "#009e73"}
LEFT, TOP, PLOT_WIDTH, ROW_HEIGHT, MARGIN = 180, 64, 520, 22, 56
MOST_SPEED = 3.0  # longer bars are cut short, so that they do not crush the others


@dataclass(frozen=True)
class Row:
    model: str
    speeds: dict[str, float]


def read_row(heading: list[str], cells: list[str]) -> Row:
    times = {
        engine: float(cell)
        for engine, cell in zip(heading, cells, strict=True)
        if engine in COLOURS and cell
    }
    if OURS not in times or len(times) < 2 or not all(0 < ms < math.inf for ms in times.values()):
        raise ValueError("expected positive times for tsvm and for at least one peer")
    fastest = min(ms for engine, ms in times.items() if engine != OURS)
    return Row(cells[0], {engine: fastest / ms for engine, ms in times.items()})


def read_rows(text: str) -> list[Row]:
    rows: list[Row] = []
    heading: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if "|" not in line:
            heading = []
        elif set(COLOURS) <= set(cells):
            heading = cells
        elif heading and cells[0].strip("-:"):
            try:
                rows.append(read_row(heading, cells))
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from error
    if not rows:
        raise ValueError(f"found no table with the columns {', '.join(COLOURS)}")
    return rows


def add(svg: ElementTree.Element, tag: str, text: str | None = None, **values: object) -> None:
    shown = {
        key.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
        for key, value in values.items()
    }
    ElementTree.SubElement(svg, tag, shown).text = text


def draw_legend(svg: ElementTree.Element) -> None:
    add(svg, "text", "Speed over the fastest peer's", x=LEFT, y=20, font_weight="bold")
    for place, (engine, colour) in enumerate(COLOURS.items()):
        x = LEFT + 120 * place
        if engine == OURS:
            add(svg, "rect", x=x, y=34, width=12, height=12, fill=colour)
        else:
            add(svg, "circle", cx=x + 6, cy=40, r=4, fill=colour)
        add(svg, "text", engine, x=x + 18, y=44)


def draw(rows: list[Row]) -> ElementTree.Element:
    steps = math.ceil(2 * min(max(max(row.speeds.values()) for row in rows), MOST_SPEED))
    unit, bottom = 2 * PLOT_WIDTH / steps, TOP + ROW_HEIGHT * len(rows)
    size = {"width": str(LEFT + PLOT_WIDTH + MARGIN), "height": str(bottom + 28)}
    style = {"font-family": "sans-serif", "font-size": "12"}
    svg = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg"} | size | style)
    add(svg, "rect", fill="white", **size)
    draw_legend(svg)
    for step in range(steps + 1):
        x, colour = LEFT + unit * step / 2, "#555555" if step == 2 else "#dddddd"
        add(svg, "line", x1=x, x2=x, y1=TOP - 6, y2=bottom, stroke=colour)
        add(svg, "text", f"{step / 2:g}x", x=x, y=bottom + 16, text_anchor="middle")
    for place, row in enumerate(rows):
        y, speed = TOP + ROW_HEIGHT * place, row.speeds[OURS]
        width = unit * min(speed, MOST_SPEED)
        add(svg, "text", row.model, x=LEFT - 8, y=y + 12, text_anchor="end")
        add(svg, "rect", x=LEFT, y=y, width=width, height=16, fill=COLOURS[OURS])
        add(svg, "text", f"{speed:.2f}x", x=LEFT + max(width, unit) + 8, y=y + 12)
        for engine, peer_speed in row.speeds.items():
            if engine != OURS:
                add(svg, "circle", cx=LEFT + unit * peer_speed, cy=y + 8, r=4, fill=COLOURS[engine])
    return svg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="a Markdown file")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    try:
        svg = draw(read_rows(options.tables.read_text(encoding="utf-8-sig")))
        ElementTree.indent(svg)
        options.chart.write_text(ElementTree.tostring(svg, "unicode") + "\n", encoding="utf-8")
    except OSError as error:
        parser.exit(1, f"{error}\n")
    except ValueError as error:
        parser.exit(1, f"{options.tables}: {error}\n")


if __name__ == "__main__":
    main()
