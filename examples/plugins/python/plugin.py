import re
from pathlib import Path
from typing import Annotated

from openstation import tool

UNTICKED = re.compile(r"\s*[-*+] \[ \] (.+)")


@tool(read_only=True)
def open_tasks(
    containing: Annotated[str, "Only the tasks with this text, such as a name."] = "",
) -> dict[str, object]:
    """Lists the `- [ ]` items in every note, each with its path and line."""
    tasks = []
    for note in sorted(Path("okf").rglob("*.md")):
        lines = note.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        for number, line in enumerate(lines, start=1):
            task = UNTICKED.match(line)
            if task and containing.casefold() in task[1].casefold():
                tasks.append({"task": task[1].strip(), "path": str(note), "line": number})
    return {"tasks": tasks}
