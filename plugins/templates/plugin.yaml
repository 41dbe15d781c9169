name: words
kind: tool
version: 0.1.0
description: Counts the words in a note.
# What it takes from the operator, such as
#   language: { type: string, description: The notes' language., default: en }
settings: {}
# All that it may touch. `plugin add` shows this and asks.
requests:
  read: [okf/**]
