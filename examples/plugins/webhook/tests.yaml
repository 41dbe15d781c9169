- name: delivers a comment that mentions the agent, and replies in its issue
  steps:
    - call: receive
      arguments:
        body: &event
          action: created
          repository: { full_name: team/app, private: true }
          issue: { number: 7 }
          comment: { id: 99, body: "/Notes what did we decide?", user: { id: 42 } }
      expect:
        json:
          messages:
            - { id: "99", sender: "42", space: team/app, thread: "7", text: "what did we decide?", address: 7 }
    - call: send
      arguments: { space: team/app, address: 7, text: Intervals. }
      http:
        - method: POST
          url: https://api.github.com/repos/team/app/issues/7/comments
          headers: { authorization: Bearer dummy-secret }
          sent: Intervals.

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
      comment: { id: 100, body: /notes hello, user: { id: 42 } }
  expect:
    json: { messages: [] }

- name: accepts other events, such as the first ping
  call: receive
  arguments: { body: { zen: Hello., hook_id: 1 } }
  expect:
    json: { messages: [], response: null }
