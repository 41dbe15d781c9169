- name: finds unticked tasks, in the notes that the gate lets it see
  files:
    okf/issues/launch.md: |
      - [x] Ops: book the room
      - [ ] Ops: write the notice
      - [ ] Sales: send the list
    okf/private/pay.md: "- [ ] Ops: raises"
  deny: [Read(okf/private/**)]
  call: open_tasks
  arguments: { containing: ops }
  expect:
    json:
      tasks: [{ task: "Ops: write the notice", path: okf/issues/launch.md, line: 2 }]
