kind: tool
description: Runs one sandboxed command.
requests:
  read: ["**", .openstation]
  write: [okf/**]
  uses: [commands]
tools:
  Bash: [checks-arguments]
