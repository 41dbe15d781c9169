name: tracker
kind: tool
version: 1.0.0
description: Looks up issues in a tracker with GitHub's API.
authors: [The OpenStation project]
license: Apache-2.0
homepage: https://example.com/tracker
settings:
  repository:
    type: string
    description: The repository to look in, as OWNER/NAME.
    required: true
  apiUrl:
    type: string
    description: Where the API is.
    default: https://api.github.com
requests:
  hosts: [$apiUrl]
  secrets:
    - { origin: $apiUrl, slot: bearer }
