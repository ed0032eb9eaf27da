"""Draws the speeds in the tables of docs/performance.md."""

import math

_FAMILIES = {
    "dense": "Dense matmul, against cuBLAS",
    "splitk": "Deep and narrow matmul, against cuBLAS",
    "grouped": "Grouped matmul, against torch._grouped_mm",
    "attention": "Attention, against cuDNN",
}
_LEFT, _UNIT, _ROW = 170, 340, 18


def read_speeds(page: str, family: str) -> dict[str, float]:
    table = page[page.index(f"| `{family}` |") :].split("\n\n")[0]
    titles, _, *rows = ([cell.strip() for cell in row.split("|")[1:]] for row in table.splitlines())
    return {row[0]: float(row[titles.index("Speed")]) for row in rows if "*" not in row[0]}


def draw(page: str) -> str:
    shapes, y, longest = [], 0, 0.0
    for family, title in _FAMILIES.items():
        y += 2 * _ROW
        shapes.append(f'<text x="10" y="{y - 6}" font-weight="bold">{title}</text>')
        for name, speed in read_speeds(page, family).items():
            length, color = round(speed * _UNIT), "#3274a1" if speed >= 1 else "#c8702a"
            shapes += [
                f'<text x="{_LEFT - 6}" y="{y + 12}" text-anchor="end">{name}</text>',
                f'<rect x="{_LEFT}" y="{y + 2}" width="{length}" height="14" fill="{color}"/>',
                f'<text x="{_LEFT + 4}" y="{y + 13}" fill="white">{speed:.2f}</text>',
            ]
            y, longest = y + _ROW, max(longest, speed)
    peer, width = _LEFT + _UNIT, _LEFT + math.ceil(longest * _UNIT) + 10
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y + 10}" '
            'font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            f'<path d="M{peer} {_ROW}V{y}" stroke="#222" stroke-dasharray="3"/>',
            f'<text x="{peer}" y="13" text-anchor="middle">the peer, on an H200</text>',
            "</svg>\n",
        ]
    )
