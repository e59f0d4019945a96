"""A discord.py bot that calls its model only for the messages that are meant for it.

Turn on the Message Content intent for the bot, then run:

    DISCORD_TOKEN=... python docs/examples/discord_bot.py
"""

import os
from collections.abc import Awaitable, Callable

import discord

from statemachine import Engine, load
from statemachine.machines.attention import Attention

# Takes the message and a line of context for the prompt. Gives the reply, or None for silence.
Model = Callable[[discord.Message, str], Awaitable[str | None]]
LONGEST_MESSAGE = 2000


class Bot(discord.Client):
    def __init__(self, attention: Attention, model: Model) -> None:
        intents = discord.Intents.default()
        intents.message_content = True
        # Whatever the model is talked into writing, it pings nobody.
        super().__init__(intents=intents, allowed_mentions=discord.AllowedMentions.none())
        self.attention, self.model = attention, model

    async def on_message(self, message: discord.Message) -> None:
        if message.author == self.user or message.is_system():
            return
        channel, author = str(message.channel.id), str(message.author.id)
        parent = message.reference and message.reference.resolved
        turn = self.attention.text(
            channel,
            author,
            message.content,
            mention=self.is_mentioned(message),
            reply_to_bot=isinstance(parent, discord.Message) and parent.author == self.user,
            from_bot=message.author.bot,
        )
        if turn.path != "immediate":
            return
        if reply := await self.model(message, turn.context):
            await message.reply(reply[:LONGEST_MESSAGE])
            self.attention.replied(channel, author)
        else:
            self.attention.engine.send(channel, "reply.skipped", {"surface": "text"})

    def is_mentioned(self, message: discord.Message) -> bool:
        """A direct message counts, and so does the bot's own role. @everyone does not."""
        if message.guild is None:
            return True
        return self.user in message.mentions or message.guild.self_role in message.role_mentions


async def show_context(message: discord.Message, context: str) -> str:
    """Stands in for your model, by replying with what it would have been told."""
    return context


if __name__ == "__main__":
    with Engine(load("attention"), params={"names": ["clanky", "clank"]}) as engine:
        Bot(Attention(engine), show_context).run(os.environ["DISCORD_TOKEN"])
