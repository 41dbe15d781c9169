kind: executor
description: Claude, through the Claude Code CLI and its login.
settings:
  model: null
requests:
  uses: [claude-code]
