"""Prints each link, and each path of the source tree, that the manual gives and that is gone.

    links.py [INSTALLED-DOCS]

Of an installed manual, only the links are checked.
"""
import re
import sys
from pathlib import Path

SOURCE_PATH = r"`((?:base|hpu|proto|daemon|clients|bench|tests|docs|scripts|systemd)/[\w./-]*)`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


root = Path(*sys.argv[1:])
for page in [root / "README.md", *sorted((root / "docs").rglob("*.md"))]:
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    for name, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            print(f"{page}: {name}#{anchor}")
    for path in [] if sys.argv[1:] else re.findall(SOURCE_PATH, prose):
        if "NAME" not in path and not Path(path).exists():
            print(f"{page}: {path}")
