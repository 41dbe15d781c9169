- name: lists the links that are gone
  files:
    okf/plan.md: See [the plan](https://example.com/plan) and https://example.com/old.
  http:
    - { method: HEAD, url: "https://example.com/plan" }
    - { method: HEAD, url: "https://example.com/old", status: 404 }
  call: check
  arguments: { path: okf/plan.md }
  expect:
    json:
      tried: 2
      broken: [{ url: "https://example.com/old", problem: HTTP 404 }]

- name: says when there is no such note
  call: check
  arguments: { path: okf/missing.md }
  expect:
    error: not_found
