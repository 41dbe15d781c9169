- name: names the notes that match, and none that the gate hides
  files:
    okf/issues/schedules.md: We chose interval schedules.
    okf/private/schedules.md: The secret schedules.
  deny: [Read(okf/private/**)]
  prompt: what about schedules?
  expect:
    text: "These notes match:\n\n- `okf/issues/schedules.md`"

- name: says when none does
  prompt: zebras
  expect:
    text: No note matches
