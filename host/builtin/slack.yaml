kind: connector
description: Slack, over Socket Mode.
settings:
  apiUrl: https://slack.com/api
  socketHost: "*.slack.com"
requests:
  uses: [websocket, membership]
  hosts: ["$apiUrl:*", $socketHost]
  secrets:
    - { env: SLACK_BOT_TOKEN, origin: $apiUrl, slot: bearer }
    - { env: SLACK_APP_TOKEN, origin: $apiUrl, path: apps.connections.open, slot: bearer }
