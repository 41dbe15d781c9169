name: relay
kind: connector
description: Polls a web service for messages, and posts the replies to it.
settings:
  url: ""
requests:
  hosts: [$url]
  secrets:
    - { origin: $url, slot: bearer }
