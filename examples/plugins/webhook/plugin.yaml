name: github
kind: connector
version: 0.1.0
description: Answers the comments on GitHub issues and pull requests that mention the agent.
license: Apache-2.0
settings:
  apiUrl:
    type: string
    description: Where GitHub's API is.
    default: https://api.github.com
  mention:
    type: string
    description: What a comment must start with to reach the agent.
    default: /notes
  answerInPublic:
    type: boolean
    description: Whether to answer in public repositories, where anyone can read what the notes say.
    default: false
requests:
  hosts: [$apiUrl]
  secrets:
    - { origin: $apiUrl, slot: bearer }
    - origin: webhook
      slot: header:X-Hub-Signature-256
      hmac: { prefix: sha256= }
