- name: counts the words in a note
  files:
    okf/plan.md: Ship on Friday.
  call: count
  arguments: { path: okf/plan.md }
  expect:
    text: 3 words

- name: can't read outside okf/
  files:
    private.txt: Not for plugins.
  call: count
  arguments: { path: private.txt }
  expect:
    error: forbidden
    refused: read private.txt
