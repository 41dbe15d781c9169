name: relay
kind: connector
version: 0.1.0
description: Polls a web service for messages, and posts the replies to it.
settings:
  url: { type: string, description: Where the service is., required: true }
requests:
  hosts: [$url]
  secrets:
    - { origin: $url, slot: bearer }
