name: librarian
kind: executor
version: 0.1.0
description: Answers every message with the notes that match it, using no model.
