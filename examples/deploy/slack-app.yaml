display_information:
  name: Notes
  description: Keeps the team's written record.
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: notes
    always_online: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - chat:write
      # To read the thread that a mention is in.
      - channels:history
      - groups:history
      - im:history
      - mpim:history
      # To take in the files that people send, and to send files back.
      - files:read
      - files:write
      # To route by a channel's name and type.
      - channels:read
      - groups:read
      - mpim:read
      # To tell full members from guests, while there is no roster.
      - users:read
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_mention
      - message.im
      - message.mpim
