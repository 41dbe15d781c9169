"""Drives the imitation of Slack or Telegram with the service's usual library, and prints what it saw."""

import asyncio
import json
import queue
import sys
import urllib.request

import telegram
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.models.blocks import Block
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse


def refusal(call):
    try:
        call()
    except SlackApiError as error:
        return error.response["error"]


def slack_files(web, event):
    file = web.files_info(file=event["files"][0]["id"])["file"]
    download = urllib.request.Request(
        file["url_private_download"], headers={"Authorization": f"Bearer {web.token}"}
    )
    web.files_upload_v2(
        channel=event["channel"], thread_ts=event["ts"], filename="a.csv", content="a,b"
    )
    return urllib.request.urlopen(download).read().decode()


def slack_blocks(event):
    """Gives the class that the SDK makes of each block, which it must find valid."""
    blocks = Block.parse_all(event["blocks"] + event["attachments"][0]["blocks"])
    for block in blocks:
        block.validate_json()
    return [type(block).__name__ for block in blocks]


def slack(url, bot_token, app_token, our_post):
    web = WebClient(token=bot_token, base_url=url + "/")
    requests = queue.Queue()

    def listen(client, request):
        client.send_socket_mode_response(SocketModeResponse(envelope_id=request.envelope_id))
        requests.put(request)

    client = SocketModeClient(app_token=app_token, web_client=web)
    client.socket_mode_request_listeners.append(listen)
    client.connect()
    message, mention, press = sorted(
        (requests.get(timeout=60) for _ in range(3)), key=lambda request: request.envelope_id
    )
    event = mention.payload["event"]
    channel = event["channel"]
    blocks = Block.parse_all(json.loads(our_post)["blocks"])
    for block in blocks:
        block.validate_json()
    web.chat_postMessage(channel=channel, thread_ts=event["ts"], text="hello", blocks=blocks)
    requests.get(timeout=60)
    return {
        "bot": web.auth_test()["user_id"],
        "kinds": [message.payload["event"]["type"], event["type"], press.type],
        "button": press.payload["actions"][0]["action_id"],
        "name": web.conversations_info(channel=channel)["channel"]["name"],
        "guest": web.users_info(user="U0GUEST000")["user"]["is_restricted"],
        "thread": len(web.conversations_replies(channel=channel, ts=event["ts"])["messages"]),
        "file": slack_files(web, event),
        "blocks": slack_blocks(event),
        "blank": refusal(lambda: web.chat_postMessage(channel=channel, text=" ")),
        "stranger": refusal(WebClient(token="dummy", base_url=url + "/").auth_test),
    }


async def failure(call):
    try:
        await call
    except telegram.error.TelegramError as error:
        return type(error).__name__


def unknown_fields(value):
    """Gives the fields that the library has no place for, at any depth."""
    if isinstance(value, tuple):
        return [name for item in value for name in unknown_fields(item)]
    if not isinstance(value, telegram.TelegramObject):
        return []
    return [
        *value.api_kwargs,
        *unknown_fields(tuple(getattr(value, key, None) for key in value.to_dict(False))),
    ]


async def telegram_content(url, token):
    async with telegram.Bot(
        token, base_url=url + "/bot", base_file_url=url + "/file/bot"
    ) as client:
        document, photo, large, *shapes = (update.message for update in await client.get_updates())
        await document.reply_document(b"a,b", filename="a.csv")
        return {
            "document": (
                await (await document.document.get_file()).download_as_bytearray()
            ).decode(),
            "photo": (await (await photo.photo[-1].get_file()).download_as_bytearray()).decode(),
            "origin": photo.forward_origin.chat.title,
            "large": await failure(large.document.get_file()),
            "unknown": sorted(unknown_fields((document, photo, *shapes))),
        }


async def bot(url, token, our_post):
    async with telegram.Bot(token, base_url=url + "/bot") as client:
        failures = [await failure(client.get_updates()) for _ in range(3)]
        said, pressed = await client.get_updates(timeout=1)
        again = await client.get_updates()
        confirmed = await client.get_updates(offset=pressed.update_id + 1)
        post = json.loads(our_post)
        sent = await client.send_message(
            post["chat_id"],
            post["text"],
            entities=telegram.MessageEntity.de_list(post["entities"]),
            reply_markup=telegram.InlineKeyboardMarkup.de_json(post["reply_markup"]),
        )
        await said.message.chat.send_action("typing")
        await pressed.callback_query.answer("done")
        failures.append(await failure(client.send_message(post["chat_id"], "x" * 4097)))
        failures.append(await failure(telegram.Bot("1:dummy", base_url=url + "/bot").get_me()))
        return {
            "bot": client.username,
            "mentions": list(said.message.parse_entities().values()),
            "button": pressed.callback_query.data.split(":")[0],
            "polls": [len(again), len(confirmed)],
            "bold": list(sent.parse_entities(["bold"]).values()),
            "failures": failures,
        }


service, *arguments = sys.argv[1:]
if service == "slack":
    print(json.dumps(slack(*arguments)))
else:
    print(json.dumps(asyncio.run((bot if service == "telegram" else telegram_content)(*arguments))))
