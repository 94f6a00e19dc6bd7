"""Rows against revisions, each tile in the colour of its kind."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from kerneldrift.dashboard.charts.rendering import legend, plain, render
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.store.queries.timeline import Column

_ROW_PIXELS = 22
_CHARACTERS_ACROSS = 130


class Tile(NamedTuple):
    """`hover` is already escaped. `glyph` repeats the colour for those who cannot tell it."""

    kind: str
    glyph: str = ""
    hover: str = ""
    link: str = ""


class GridRow(NamedTuple):
    """`cells` is the query that picks the row's cells."""

    label: str
    cells: str
    tiles: Sequence[Tile | None]


def grid(
    columns: Sequence[Column],
    links: Sequence[str],
    rows: Sequence[GridRow],
    colours: Mapping[str, str],
    unnamed: Collection[str] | None = None,
) -> str:
    """A missing tile is left blank: nothing was measured there.

    With `unnamed`, each run of tiles of any other kind has that kind written across it.
    """
    used = {tile.kind for _, _, tiles in rows for tile in tiles if tile}
    colours = {kind: colour for kind, colour in colours.items() if kind in used} or {"": "#888"}
    levels = {kind: level for level, kind in enumerate(colours)}
    scale = [
        [(level + edge) / len(colours), colour]
        for level, colour in enumerate(colours.values())
        for edge in (0, 1)
    ]

    heat_map = {
        "type": "heatmap",
        "z": [[levels[tile.kind] if tile else None for tile in tiles] for _, _, tiles in rows],
        "zmin": -0.5,
        "zmax": len(colours) - 0.5,
        "colorscale": scale,
        "showscale": False,
        "xgap": 0 if unnamed else 2 if len(columns) < 50 else 1,
        "ygap": 2,
        "hovertext": [[tile.hover if tile else "" for tile in tiles] for _, _, tiles in rows],
        "hoverinfo": "text",
        "hoverongaps": False,
        "meta": [row.cells for row in rows],
        "customdata": [[tile.link if tile else "" for tile in tiles] for _, _, tiles in rows],
    }
    texts = [(y, *text) for y, row in enumerate(rows) for text in _texts(row.tiles, unnamed)]
    inks = {kind: _ink_on(colour) for kind, colour in colours.items()}
    labels = {
        "type": "scatter",
        "mode": "text",
        "x": [x for _, x, _, _ in texts],
        "y": [y for y, _, _, _ in texts],
        "text": [plain(text) for _, _, text, _ in texts],
        "textfont": {"size": 11, "color": [inks[kind] for _, _, _, kind in texts]},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    y_axis = {
        "tickvals": list(range(len(rows))),
        "ticktext": [plain(label) + " " for label, _, _ in rows],
        "range": [len(rows) - 0.5, -0.5],
        "showgrid": False,
        "ticks": "",
    }
    traces = [heat_map, labels, *legend(colours.items())]
    return render(traces, columns, 70 + _ROW_PIXELS * len(rows), yaxis=y_axis, meta=links)


def _texts(
    tiles: Sequence[Tile | None], unnamed: Collection[str] | None
) -> Iterator[tuple[float, str, str]]:
    """Places, texts and kinds. Where runs are named, a glyph moves to its tile's left edge."""
    for x, tile in enumerate(tiles):
        if tile and tile.glyph:
            at_edge = unnamed is not None and tile.kind not in unnamed
            yield x - 0.4 * (at_edge and len(tiles) < 20), tile.glyph, tile.kind
    start = 0
    for kind, run in groupby(tile.kind if tile else "" for tile in tiles):
        width = len(list(run))
        room = _CHARACTERS_ACROSS * width // len(tiles) - 2
        if kind and unnamed is not None and kind not in unnamed and room > 6:
            yield start + (width - 1) / 2, shorten(kind, room), kind
        start += width


def _ink_on(colour: str) -> str:
    if not colour.startswith("#"):  # Translucent, so it follows the theme.
        return "#7b8696"
    red, green, blue = bytes.fromhex(colour[1:])
    return "#111" if 0.3 * red + 0.6 * green + 0.1 * blue > 125 else "#fff"
