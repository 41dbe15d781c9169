name: tracker
kind: tool
description: Looks up issues in a tracker with GitHub's API.
settings:
  apiUrl: https://api.github.com
  repository: "" # as OWNER/NAME
requests:
  hosts: [$apiUrl]
  secrets:
    - { origin: $apiUrl, slot: bearer }
