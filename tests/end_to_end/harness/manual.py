"""The links between Markdown pages."""

import re


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def dead_links(pages, within):
    """Those that lead to no file in that folder, or to no heading in the file."""
    dead = []
    for page in pages:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = (page.parent / path if path else page).resolve()
            is_there = target.exists() and target.is_relative_to(within.resolve())
            if not is_there or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.relative_to(within)} links to {link}")
    return dead
