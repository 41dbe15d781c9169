- name: delivers what was said, and then asks for what came after
  settings: { url: "https://chat.example.com" }
  http:
    - url: https://chat.example.com/messages?after=0
      body: [{ id: 5, user: someone, room: general, text: Hello }]
    - { url: "https://chat.example.com/messages?after=5", body: [] }
  call: listen
  expect:
    json:
      messages: [{ sender: someone, space: general, text: Hello }]

- name: posts a reply
  settings: { url: "https://chat.example.com" }
  http:
    - { method: POST, url: "https://chat.example.com/replies", sent: Filed. }
  call: send
  arguments: { space: general, text: Filed. }

- name: tells the host when its token is refused
  settings: { url: "https://chat.example.com" }
  http:
    - { url: "https://chat.example.com/messages?after=0", status: 401 }
  call: check
  expect:
    error: unauthorized
