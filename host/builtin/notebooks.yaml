kind: tool
description: Searches, reads and files notes.
requests:
  read: [okf/**]
  write: [okf/**]
  uses: [notebooks]
