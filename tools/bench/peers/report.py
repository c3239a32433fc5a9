"""Turns the results of several systems into a Markdown table and an SVG chart."""

from typing import Any, NamedTuple, Optional

Results = dict[str, dict[str, dict[str, Any]]]  # By system, Pawl first, and then by workload.


class Row(NamedTuple):
    workload: str
    field: str
    title: str
    unit: str

    def more_is_better(self) -> bool:
        return self.field == "ops_per_s"


ROWS = [
    Row("write", "ops_per_s", "Pipelined writes", "/s"),
    Row("write", "p99_ms", "Their 99th percentile", " ms"),
    Row("read", "ops_per_s", "Pipelined reads", "/s"),
    Row("lock", "ops_per_s", "Lock and unlock, 64 locks", "/s"),
    Row("handoff", "ops_per_s", "Handoffs of one lock", "/s"),
    Row("lock-serial", "ops_per_s", "Lock and unlock, one at a time", "/s"),
    Row("write-serial", "ops_per_s", "Writes, one at a time", "/s"),
    Row("failover-kill", "gap_ms", "Fail-over, master killed", " ms"),
    Row("failover-stop", "gap_ms", "Fail-over, master frozen", " ms"),
    Row("idle", "rss_mib", "Memory of all five, idle", " MiB"),
    Row("write", "rss_mib", "Memory of all five, writing", " MiB"),
    Row("write-large", "ops_per_s", "Writes over 100,000 nodes", "/s"),
    Row("write-large", "rss_mib", "Memory during those", " MiB"),
]
GATEWAY_ROWS = [
    Row("write", "ops_per_s", "Pipelined `setData`", "/s"),
    Row("read", "ops_per_s", "Pipelined `getData`", "/s"),
    Row("lock", "ops_per_s", "The lock recipe, 64 locks", "/s"),
    Row("idle", "rss_mib", "Memory of all processes, idle", " MiB"),
]
HTTP_ROWS = [
    Row("write", "ops_per_s", "Writes, 1,024 connections", "/s"),
    Row("read", "ops_per_s", "Reads, 1,024 connections", "/s"),
    Row("lock", "ops_per_s", "Lock and unlock, 64 locks", "/s"),
]
COLOURS = ["#0b62a4", "#8a8f98", "#c2c6cc"]
LABEL_WIDTH, BAR_WIDTH, BAR_HEIGHT, CHART_WIDTH = 220, 330, 14, 760


def figures(results: Results, row: Row) -> list[Optional[float]]:
    return [each.get(row.workload, {}).get(row.field) for each in results.values()]


def rows_of(results: Results, rows: list[Row] = ROWS) -> list[Row]:
    return [row for row in rows if figures(results, row)[0] is not None]


def shown(figure: Optional[float], row: Row) -> str:
    """Three digits, which is more than a shared machine repeats."""
    return "" if figure is None else f"{float(f'{figure:.3g}'):,g}{row.unit}"


def advantage(results: Results, row: Row) -> str:
    ours, *others = figures(results, row)
    peers = [figure for figure in others if figure]
    if not ours or not peers:
        return ""
    return f"{ours / max(peers) if row.more_is_better() else min(peers) / ours:.1f}×"


def table(results: Results, rows: list[Row] = ROWS) -> str:
    lead = "Pawl's lead over the better peer" if len(results) > 2 else "Pawl's lead"
    lines = [["", "Workload", *results, lead]]
    lines += [["---", "---"] + ["---:"] * (len(results) + 1)]
    for row in rows_of(results, rows):
        cells = [shown(figure, row) for figure in figures(results, row)]
        lines += [[row.title, f"`{row.workload}`", *cells, advantage(results, row)]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def bars(results: Results, row: Row, top: int) -> list[str]:
    better = "more" if row.more_is_better() else "less"
    parts = [
        f'<text x="10" y="{top + 11}" font-weight="bold">{row.title}</text>',
        f'<text x="10" y="{top + 26}" fill="#555">{better} is better</text>',
    ]
    values = figures(results, row)
    for index, (system, figure) in enumerate(zip(results, values)):
        width = BAR_WIDTH * (figure or 0) / max(each or 0 for each in values)
        y = top + index * BAR_HEIGHT
        parts += [
            f'<rect x="{LABEL_WIDTH}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT - 2}"'
            f' fill="{COLOURS[index]}"/>',
            f'<text x="{LABEL_WIDTH + width + 6:.1f}" y="{y + 10}">'
            f"{shown(figure, row)} ({system})</text>",
        ]
    return parts


def chart(results: Results) -> str:
    rows = rows_of(results)
    step = BAR_HEIGHT * len(COLOURS) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{CHART_WIDTH}"'
        f' height="{step * len(rows) + 10}" font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for index, row in enumerate(rows):
        parts += bars(results, row, 10 + index * step)
    return "\n".join([*parts, "</svg>\n"])
