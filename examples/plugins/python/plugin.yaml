name: todos
kind: tool
description: Gathers the unticked tasks in the notes.
requests:
  read: [okf/**]
