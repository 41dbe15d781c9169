kind: tool
description: Reads, writes and edits text files.
requests:
  read: ["**", .openstation]
  write: [okf/**]
tools:
  Read: [checks-arguments, shows-text]
  Write: [checks-arguments, shows-text, replaces-text]
  Edit: [checks-arguments, shows-text, replaces-text]
