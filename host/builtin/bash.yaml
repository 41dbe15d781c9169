kind: tool
description: Runs one sandboxed command.
requests:
  read: ["**"]
  write: [okf/**]
  uses: [commands]
