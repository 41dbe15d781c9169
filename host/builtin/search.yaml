kind: tool
description: Finds files by name and by content.
requests:
  read: ["**", .openstation]
