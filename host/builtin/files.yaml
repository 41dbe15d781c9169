kind: tool
description: Reads, writes, edits and sends files.
requests:
  read: ["**", .openstation]
  write: [okf/**]
  uses: [reply]
tools:
  Read: [checks-arguments, shows-text]
  Write: [checks-arguments, shows-text, replaces-text]
  Edit: [checks-arguments, shows-text, replaces-text]
  SendFile: [checks-arguments, adds-to-reply]
