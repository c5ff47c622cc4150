"""Putting a self-contained page together from its source files."""

import html
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

WEB = Path(__file__).with_name("web")


def build_page(template: Path, title: str, scripts: Sequence[Path], data: Any) -> str:
    """The template has a style sheet of its own name. Users' text reaches it as JSON only."""

    def joined(*paths: Path) -> str:
        return "\n".join(path.read_text("utf-8") for path in paths)

    # "</script>" or "<!--" inside a string would end the data's element early.
    encoded = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    return Template(joined(template)).substitute(
        title=html.escape(title.encode(errors="replace").decode()),
        style=joined(WEB / "common.css", template.with_suffix(".css")),
        script=joined(WEB / "common.js", *scripts),
        data=encoded,
    )
