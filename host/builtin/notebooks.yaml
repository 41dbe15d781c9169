kind: tool
description: The notebook and comment tools.
requests:
  read: [okf/**]
  write: [okf/**]
  uses: [notebooks]
