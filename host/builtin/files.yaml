kind: tool
description: Reads, writes and edits text files.
requests:
  read: ["**", .openstation]
  write: [okf/**]
