name: Issues
description: What the team has decided, and what is still open.
