- name: fetches an issue, with the secret that the host adds
  settings: { apiUrl: "https://tracker.example.com/api", repository: team/app }
  http:
    - url: https://tracker.example.com/api/repos/team/app/issues/7
      headers: { authorization: Bearer dummy-secret }
      body: { title: Slow start, state: open, html_url: "https://tracker.example.com/7" }
  call: get_issue
  arguments: { number: 7 }
  expect:
    json: { title: Slow start, state: open }

- name: says when there is no such issue
  settings: { apiUrl: "https://tracker.example.com/api", repository: team/app }
  http:
    - { url: "https://tracker.example.com/api/repos/team/app/issues/8", status: 404 }
  call: get_issue
  arguments: { number: 8 }
  expect:
    error: not_found
