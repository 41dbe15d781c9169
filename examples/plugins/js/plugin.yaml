name: links
kind: tool
description: Finds the broken web links in a note.
requests:
  read: [okf/**]
  hosts: ["*"]
