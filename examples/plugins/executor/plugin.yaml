name: librarian
kind: executor
description: Answers every message with the notes that match it, using no model.
