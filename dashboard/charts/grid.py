"""Rows against revisions, each tile in the colour of its kind."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kerneldrift.dashboard.charts.rendering import legend, plain, render
from kerneldrift.schema.store.timeline import Column

_ROW_PIXELS = 22


class Tile(NamedTuple):
    """`hover` is already escaped. `glyph` repeats the colour for those who cannot tell it."""

    kind: str
    glyph: str = ""
    hover: str = ""
    link: str = ""


def grid(
    columns: Sequence[Column],
    rows: Sequence[tuple[str, Sequence[Tile | None]]],
    colours: Mapping[str, str],
) -> str:
    """A missing tile is left blank: nothing was measured there."""
    used = {tile.kind for _, tiles in rows for tile in tiles if tile}
    colours = {kind: colour for kind, colour in colours.items() if kind in used} or {"": "#888"}
    levels = {kind: level for level, kind in enumerate(colours)}
    scale = [
        [(level + edge) / len(colours), colour]
        for level, colour in enumerate(colours.values())
        for edge in (0, 1)
    ]

    def field(name: str) -> list[list[str]]:
        return [[getattr(tile, name) if tile else "" for tile in tiles] for _, tiles in rows]

    heat_map = {
        "type": "heatmap",
        "z": [[levels[tile.kind] if tile else None for tile in tiles] for _, tiles in rows],
        "zmin": -0.5,
        "zmax": len(colours) - 0.5,
        "colorscale": scale,
        "showscale": False,
        "xgap": 2 if len(columns) < 50 else 1,
        "ygap": 2,
        "hovertext": field("hover"),
        "hoverinfo": "text",
        "hoverongaps": False,
        "customdata": field("link"),
    }
    glyphs = [(x, y, t) for y, (_, tiles) in enumerate(rows) for x, t in enumerate(tiles) if t]
    glyphs = [found for found in glyphs if found[2].glyph]
    inks = {kind: _ink_on(colour) for kind, colour in colours.items()}
    labels = {
        "type": "scatter",
        "mode": "text",
        "x": [x for x, _, _ in glyphs],
        "y": [y for _, y, _ in glyphs],
        "text": [plain(tile.glyph) for _, _, tile in glyphs],
        "textfont": {"size": 11, "color": [inks[tile.kind] for _, _, tile in glyphs]},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    y_axis = {
        "tickvals": list(range(len(rows))),
        "ticktext": [plain(label) + " " for label, _ in rows],
        "range": [len(rows) - 0.5, -0.5],
        "showgrid": False,
    }
    traces = [heat_map, labels, *legend(colours.items())]
    return render(traces, columns, 110 + _ROW_PIXELS * len(rows), yaxis=y_axis)


def _ink_on(colour: str) -> str:
    if not colour.startswith("#"):  # Translucent, so it follows the theme.
        return "#7b8696"
    red, green, blue = bytes.fromhex(colour[1:])
    return "#111" if 0.3 * red + 0.6 * green + 0.1 * blue > 125 else "#fff"
