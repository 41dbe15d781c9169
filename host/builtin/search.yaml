kind: tool
description: Finds files by name and by content.
requests:
  read: ["**", .openstation]
tools:
  Glob: [checks-arguments]
  Grep: [checks-arguments]
