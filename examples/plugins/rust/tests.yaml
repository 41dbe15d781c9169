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

- name: escapes a search, and says when the answer isn't what it expects
  settings: { repository: team/app }
  steps:
    - http:
        - url: https://api.github.com/search/issues?q=a%26b%2Bc%20repo%3Ateam%2Fapp%20is%3Aissue&per_page=5
          body: { items: [{ title: A and B, state: open, html_url: "" }] }
      call: find_issues
      arguments: { words: a&b+c }
      expect:
        json: { items: [{ title: A and B }] }
    - http:
        - url: https://api.github.com/search/issues?q=a%20repo%3Ateam%2Fapp%20is%3Aissue&per_page=5
          status: 403
          body: { message: Slow down. }
      call: find_issues
      arguments: { words: a }
      expect: { error: failed, text: with the status 403 }
