kind: connector
description: Slack, over Socket Mode.
settings:
  apiUrl: https://slack.com/api
  filesUrl: https://files.slack.com
  socketHost: "*.slack.com"
requests:
  uses: [websocket, membership]
  # Slack's usual socket hosts are named as well, because only a host that is named exactly goes through a proxy.
  hosts: ["$apiUrl:*", $filesUrl, $socketHost, wss-primary.slack.com, wss-backup.slack.com, wss.slack.com]
  secrets:
    - { env: SLACK_BOT_TOKEN, origin: $apiUrl, slot: bearer }
    - { env: SLACK_BOT_TOKEN, origin: $filesUrl, slot: bearer }
    - { env: SLACK_APP_TOKEN, origin: $apiUrl, path: apps.connections.open, slot: bearer }
