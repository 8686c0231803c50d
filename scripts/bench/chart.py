"""Draws the ratios of the speed suite as groups of bars."""

from html import escape

COLOURS = {
    "rootbound": "#0b5cad",
    "exclusive": "#4f9fe0",
    "agent": "#1b9e77",
    "hold": "#7b52ab",
    "overlay": "#8fd3bd",
    "bindfs": "#d9822b",
    "fuse-overlayfs": "#8c8c8c",
}
WIDTH, LEFT, RIGHT, TOP = 760, 120, 50, 84
BAR, GAP = 10, 12


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" dy="0.35em" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def draw(ratios: dict[str, dict[str, float]]) -> str:
    """`ratios` holds, for each contender, the ratio of each row."""
    rows = list(next(iter(ratios.values())))
    unit = (WIDTH - LEFT - RIGHT) / max(1.0, *(max(each.values()) for each in ratios.values()))
    group = BAR * len(ratios) + GAP
    height = TOP + group * len(rows)
    title = "Time over the plain directory's (shorter is better)"
    parts = [box(0, 0, WIDTH, height, "white"), text(12, 18, title, 'font-size="15" font-weight="bold"')]

    x = 12
    for name in ratios:
        parts += [box(x, 38, 12, 12, COLOURS[name]), text(x + 17, 44, name)]
        x += 38 + 7 * len(name)
    parts.append(box(LEFT + unit - 0.5, TOP - 6, 1, height - TOP, "#bbb"))
    parts.append(text(LEFT + unit, TOP - 14, "plain", 'text-anchor="middle" font-size="10"'))

    for index, row in enumerate(rows):
        top = TOP + index * group
        parts.append(text(LEFT - 8, top + (group - GAP) / 2, row, 'text-anchor="end"'))
        for place, (name, each) in enumerate(ratios.items()):
            y, length = top + place * BAR, each[row] * unit
            parts.append(box(LEFT, y, length, BAR - 1, COLOURS[name]))
            parts.append(text(LEFT + max(length, unit) + 4, y + BAR / 2, f"{each[row]:.1f}", 'font-size="9"'))

    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#222">'
    return "\n".join([opening, f"<title>{escape(title)}</title>", *parts, "</svg>\n"])
