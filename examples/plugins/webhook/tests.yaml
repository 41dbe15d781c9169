- name: delivers a comment that mentions the agent, and replies in its issue
  steps:
    - call: receive
      arguments:
        body: &event
          action: created
          repository: { full_name: team/app, private: true }
          issue: { number: 7 }
          comment: { id: 99, body: "/Notes what did we decide?", created_at: "2026-05-03T09:00:00Z", user: { id: 42 } }
      expect:
        json:
          messages:
            - { id: "99", sender: "42", space: team/app, thread: "7", text: "what did we decide?" }
    - call: send
      arguments: &reply
        space: team/app
        address: { issue: 7, asked_at: "2026-05-03T09:00:00Z" }
        text: Intervals.
      http:
        - url: &later https://api.github.com/repos/team/app/issues/7/comments?since=2026-05-03T09%3A00%3A00Z&per_page=100
          body: []
        - method: POST
          url: https://api.github.com/repos/team/app/issues/7/comments
          headers: { authorization: Bearer dummy-secret }
          sent: Intervals.

- name: doesn't post a reply that is there already
  call: send
  arguments: *reply
  http:
    - { url: *later, body: [{ body: "<!-- test-1 -->\nIntervals." }] }

- name: ignores a comment that is for someone else
  settings: { mention: /note }
  call: receive
  arguments: { body: *event }
  expect:
    json: { messages: [] }

- name: ignores a public repository
  call: receive
  arguments:
    body:
      action: created
      repository: { full_name: team/site, private: false }
      issue: { number: 1 }
      comment: { id: 100, body: /notes hello, created_at: "2026-05-03T09:00:00Z", user: { id: 42 } }
  expect:
    json: { messages: [] }

- name: accepts other events, such as the first ping
  call: receive
  arguments: { body: { zen: Hello., hook_id: 1 } }
  expect:
    json: { messages: [], response: null }
