name: Issues
description: What the team decided, and what is still open.
scope: Decisions, open problems and facts about the team's work.
types:
  - name: Decision
    description: A choice that was made, and why.
  - name: Issue
    description: A problem that is still open.
  - name: Note
    description: Anything else worth keeping.
