kind: connector
description: Telegram, by long polling.
settings:
  apiUrl: https://api.telegram.org
requests:
  hosts: [$apiUrl]
  secrets:
    - { env: TELEGRAM_BOT_TOKEN, origin: $apiUrl, slot: "segment:bot" }
