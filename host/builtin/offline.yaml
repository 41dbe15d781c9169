kind: executor
description: Fixed rules, with no model and no credentials.
settings:
  notebook: null
