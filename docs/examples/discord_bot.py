"""A discord.py bot that calls its model only for the messages that are meant for it.

Turn on the Message Content intent for the bot, then run:

    DISCORD_TOKEN=... python docs/examples/discord_bot.py
"""

import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress

import discord

from statemachine import Engine, UnknownAgentError, load
from statemachine.agents.attention import Attention, own_words

# Takes the message and a line of context for the prompt. Gives the reply, or None for silence.
Model = Callable[[discord.Message, str], Awaitable[str | None]]
LONGEST_MESSAGE = 2000
# `is_system` is not enough: it lets through a poll's result and the stub that opens a thread.
WRITTEN = (discord.MessageType.default, discord.MessageType.reply)
log = logging.getLogger(__name__)


class Bot(discord.Client):
    def __init__(self, attention: Attention, model: Model) -> None:
        intents = discord.Intents.default()
        intents.message_content = True
        # Whatever the model is talked into writing, it pings nobody.
        super().__init__(intents=intents, allowed_mentions=discord.AllowedMentions.none())
        self.attention, self.model = attention, model

    async def on_message(self, message: discord.Message) -> None:
        if message.author == self.user or message.type not in WRITTEN:
            return
        channel, thread = place_of(message)
        author, replied_to = str(message.author.id), author_replied_to(message)
        turn = self.attention.text(
            channel,
            author,
            message.content,
            mention=self.is_mentioned(message),
            reply_to_bot=replied_to == self.user,
            from_bot=message.author.bot,
            thread=thread,
            addressed_to=None if replied_to in (None, message.author) else str(replied_to.id),
        )
        if turn.path != "immediate":
            return
        reply = (await self.model(message, turn.context) or "").strip()
        if not reply:
            self.attention.engine.send(channel, "reply.skipped", {"surface": "text"})
        elif await post(reply, message):
            self.attention.replied(channel, author, thread=thread)

    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        with suppress(UnknownAgentError):
            self.attention.engine.remove(str(channel.id))

    async def on_guild_remove(self, guild: discord.Guild) -> None:
        for channel in guild.channels:
            await self.on_guild_channel_delete(channel)

    def is_mentioned(self, message: discord.Message) -> bool:
        """A direct message counts, and so does the bot's own role. @everyone does not.

        Discord also pings for a mention inside a quotation, which is no call.
        """
        if message.guild is None:
            return True
        pinged = [user.id for user in message.mentions if user == self.user]
        pinged += [role.id for role in message.role_mentions if role == message.guild.self_role]
        return any(f"{number}>" in own_words(message.content) for number in pinged)


def place_of(message: discord.Message) -> tuple[str, str | None]:
    """The ids of the channel, and of the thread or forum post within it."""
    if isinstance(message.channel, discord.Thread):
        return str(message.channel.parent_id), str(message.channel.id)
    return str(message.channel.id), None


def author_replied_to(message: discord.Message) -> discord.abc.User | None:
    """Nobody, if this is no reply, or the message that it replies to is gone."""
    if message.type is not discord.MessageType.reply or message.reference is None:
        return None
    parent = message.reference.resolved or message.reference.cached_message
    return parent.author if isinstance(parent, discord.Message) else None


async def post(reply: str, question: discord.Message) -> bool:
    # The question may have been deleted while the model thought. The answer then stands alone.
    reference = question.to_reference(fail_if_not_exists=False)
    try:
        await question.channel.send(reply[:LONGEST_MESSAGE], reference=reference)
    except discord.HTTPException as error:
        log.warning("Could not answer in channel %s: %s", question.channel.id, error)
        return False
    return True


async def show_context(message: discord.Message, context: str) -> str:
    """Stands in for your model, by replying with what it would have been told."""
    return context


if __name__ == "__main__":
    with Engine(load("attention"), params={"names": ["clanky", "clank"]}) as engine:
        Bot(Attention(engine), show_context).run(os.environ["DISCORD_TOKEN"], root_logger=True)
