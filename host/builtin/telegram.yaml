kind: connector
description: Telegram, by long polling.
settings:
  apiUrl: https://api.telegram.org
  forwardWaitMs: 300
requests:
  hosts: [$apiUrl]
  secrets:
    - { env: TELEGRAM_BOT_TOKEN, origin: $apiUrl, slot: "segment:bot" }
    - { env: TELEGRAM_BOT_TOKEN, origin: $apiUrl, slot: "segment:file/bot" }
