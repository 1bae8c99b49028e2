"""A hook for JupyterLab."""

from typing import Any


def strip_outputs(model: dict[str, Any], **_: object) -> None:
    """Save notebooks without outputs, which could show a user's subjects to git."""
    if model["type"] == "notebook":
        for cell in model["content"]["cells"]:
            if cell["cell_type"] == "code":
                cell.update(outputs=[], execution_count=None)
