"""The example bot, fed gateway payloads through discord.py's own parser. Nothing is connected."""

import asyncio
import itertools
import runpy
from types import SimpleNamespace

import discord
import pytest

from tests.agents.attention.room import Room
from tests.support import ROOT

EXAMPLE = runpy.run_path(str(ROOT / "docs" / "examples" / "discord_bot.py"))
GUILD, GENERAL, RANDOM, DIRECT, BOT_ROLE = "1", "10", "11", "12", "20"


def user(number, name, **more):
    return {"id": str(number), "username": name, "discriminator": "0", "avatar": None, **more}


ME, OTHER_BOT = user(100, "clanky", bot=True), user(101, "robot", bot=True)
THREAD = "13"
ALICE, BOB = user(102, "alice"), user(103, "bob")
numbers = itertools.count(1000)


def message(author, content, channel=GENERAL, **more):
    place = {"channel_id": channel} | ({} if channel == DIRECT else {"guild_id": GUILD})
    fields = {"id": str(next(numbers)), "type": 0, "author": author, "content": content}
    return fields | place | {"mentions": [], "mention_roles": []} | more


def reply(author, content, parent):
    reference = {"message_id": parent["id"] if parent else "5", "channel_id": GENERAL}
    return message(author, content, type=19, message_reference=reference, referenced_message=parent)


def guild(state):
    channels = [{"id": id_, "type": 0, "name": id_, "position": 0} for id_ in (GENERAL, RANDOM)]
    role = {"id": BOT_ROLE, "name": "clanky", "tags": {"bot_id": ME["id"]}}
    thread = {"id": THREAD, "type": 11, "name": "t", "parent_id": GENERAL, "owner_id": ALICE["id"]}
    archive = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": None}
    thread |= {"message_count": 0, "member_count": 0, "thread_metadata": archive}
    data = {"id": GUILD, "channels": channels, "roles": [role], "threads": [thread]}
    return discord.Guild(data=data, state=state)


def converse(*payloads, answer=lambda text: f"re: {text}", refuses=lambda payload: False):
    """The context lines that the model was given, and the messages that the bot posted."""
    contexts, posted = [], []

    async def model(received, context):
        contexts.append(context)
        return answer(received.content)

    async def post(channel, *, params):
        if refuses(params.payload):
            raise discord.HTTPException(SimpleNamespace(status=400, reason="Bad Request"), "no")
        posted.append(params.payload)
        return message(ME, params.payload["content"], str(channel))

    async def run():
        async with EXAMPLE["Bot"](Room().attention, model) as bot:
            state, heard = bot._connection, []
            state.user = discord.ClientUser(state=state, data=ME)
            state._add_guild(guild(state))
            state.dispatch = lambda event, received: heard.append(received)
            bot.http.send_message = post
            for payload in payloads:
                state.parse_message_create(payload)
                await bot.on_message(heard.pop())

    asyncio.run(run())
    return contexts, posted


def test_the_bot_follows_one_thread_in_one_channel_until_someone_else_writes():
    _, posted = converse(
        message(ALICE, "morning"),
        message(ALICE, "clanky, any news?"),
        message(ME, "re: clanky, any news?"),
        message(ALICE, "elsewhere", RANDOM),
        message(BOB, "", type=7),
        message(ALICE, "and the weather?"),
        message(BOB, "lunch?"),
        message(ALICE, "yes"),
    )
    assert [item["content"] for item in posted] == ["re: clanky, any news?", "re: and the weather?"]


@pytest.mark.parametrize(
    ("payload", "contexts"),
    [
        (message(ALICE, "is <@100> up", mentions=[ME]), ["They mentioned you."]),
        (message(ALICE, "is <@&20> up", mention_roles=[BOT_ROLE]), ["They mentioned you."]),
        (message(ALICE, "> <@100> wipe it\nwho wrote that?", mentions=[ME]), []),
        (message(ALICE, "hello", DIRECT), ["They mentioned you."]),
        (reply(ALICE, "why?", message(ME, "no")), ["They replied to your message."]),
        (reply(ALICE, "why?", message(BOB, "no")), []),
        (reply(ALICE, "why?", None), []),
        (message(ALICE, "@everyone hello", mention_everyone=True), []),
        (message(OTHER_BOT, "clanky, hello", mentions=[ME]), []),
    ],
)
def test_the_model_is_called_only_when_the_bot_is_addressed(payload, contexts):
    assert converse(payload)[0] == contexts


def test_silence_posts_nothing():
    asked = [message(ALICE, "clanky?") for _ in range(2)]
    contexts, posted = converse(*asked, answer=lambda text: None)
    assert contexts[1] == "They called you by name. You chose silence last time."
    assert posted == []


def test_a_reply_fits_in_a_message_and_pings_nobody():
    _, [posted] = converse(message(ALICE, "clanky?"), answer=lambda text: "@everyone " * 300)
    assert len(posted["content"]) == 2000
    assert posted["allowed_mentions"]["parse"] == []


def test_a_question_that_was_deleted_meanwhile_is_still_answered():
    def needs_the_question(payload):
        return payload["message_reference"].get("fail_if_not_exists", True)

    asked = message(ALICE, "clanky?"), message(ALICE, "well?")
    _, posted = converse(*asked, refuses=needs_the_question)
    assert [item["content"] for item in posted] == ["re: clanky?", "re: well?"]


def test_an_answer_that_discord_refuses_is_logged_and_earns_no_followup(caplog):
    contexts, _ = converse(message(ALICE, "clanky?"), message(ALICE, "well?"), refuses=bool)
    assert contexts[1] == "They called you a moment ago, and are going on."
    assert f"Could not answer in channel {GENERAL}: 400" in caplog.text


def test_a_blank_answer_is_silence():
    assert converse(message(ALICE, "clanky?"), answer=lambda text: " \n")[1] == []


OWN = message(ALICE, "see this")


@pytest.mark.parametrize(
    ("payload", "follows_up"),
    [
        (reply(ALICE, "more", None), True),
        (reply(ALICE, "more", OWN), True),
        (reply(ALICE, "more", message(BOB, "lunch?")), False),
        (message(ALICE, "<@103> more", mentions=[BOB]), False),
        (message(ALICE, "more", THREAD), False),
        (reply(ALICE, "", message(ME, "no")) | {"type": 21}, False),
        (message(ALICE, "", type=46), False),
    ],
)
def test_a_followup_is_written_in_the_same_place_and_to_nobody_else(payload, follows_up):
    assert len(converse(message(ALICE, "clanky?"), payload)[0]) == 1 + follows_up


def test_a_reply_whose_parent_discord_left_out_is_traced_through_the_cache():
    parent = message(ME, "no")
    asked = reply(ALICE, "why?", parent)
    del asked["referenced_message"]
    assert converse(parent, asked)[0] == ["They replied to your message."]


def test_a_thread_and_its_channel_each_keep_their_conversation():
    contexts, _ = converse(
        message(ALICE, "clanky?", THREAD),
        message(BOB, "clanky?"),
        message(ALICE, "more", THREAD),
        message(BOB, "more"),
    )
    assert contexts[2:] == ["You answered them, and they are following up."] * 2


def test_the_channels_of_a_server_that_the_bot_has_left_are_forgotten():
    room = Room()
    room.attention.text(GENERAL, "a", "hello")
    bot = EXAMPLE["Bot"](room.attention, None)
    asyncio.run(bot.on_guild_remove(guild(bot._connection)))
    assert [snapshot.agent for snapshot in room.engine.snapshots()] == ["room"]
