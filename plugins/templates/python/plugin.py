from pathlib import Path
from typing import Annotated

from openstation import tool


@tool(read_only=True)
def count(path: Annotated[str, "The note to count, such as okf/index.md."]) -> str:
    """Counts the words in a note."""
    return f"{len(Path(path).read_text(encoding='utf-8').split())} words"
