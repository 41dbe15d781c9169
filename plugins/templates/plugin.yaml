name: words
kind: tool
description: Counts the words in a note.
# What it takes from the operator, with defaults.
settings: {}
# All that it may touch. `plugin add` shows this and asks.
requests:
  read: [okf/**]
