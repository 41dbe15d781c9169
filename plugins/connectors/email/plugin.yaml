kind: connector
description: Email, over IMAP and SMTP.
settings:
  address: ""
  aliases: []
  user: ""
  imapUrl: ""
  smtpUrl: ""
  authservId: ""
  folder: INBOX
  repliesPerHour: 30
requests:
  hosts: [$imapUrl, $smtpUrl]
  secrets:
    - { env: EMAIL_PASSWORD, origin: $imapUrl, slot: login }
    - { env: EMAIL_PASSWORD, origin: $smtpUrl, slot: login }
