"""Counts the notes under okf/, and the words in their bodies."""

from collections import Counter
from pathlib import Path

OKF = Path(__file__).resolve().parent.parent / "okf"
NOT_NOTES = {"index.md", "log.md"}


def body_of(note: Path) -> str:
    text = note.read_text(encoding="utf-8-sig", errors="replace")
    if text.startswith("---\n"):
        return text.partition("\n---\n")[2]
    return text


def main() -> None:
    notes = [path for path in OKF.rglob("*.md") if path.is_file() and path.name not in NOT_NOTES]
    folders = (note.parent.relative_to(OKF).parts for note in notes)
    notebooks = Counter(parts[0] if parts else "(top level)" for parts in folders)

    print(f"notes: {len(notes)}")
    for name, count in sorted(notebooks.items()):
        print(f"  {name}: {count}")
    print(f"words: {sum(len(body_of(note).split()) for note in notes)}")


if __name__ == "__main__":
    main()
