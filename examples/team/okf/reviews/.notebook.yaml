name: Reviews
description: Gaps and contradictions found in the other notebooks.
