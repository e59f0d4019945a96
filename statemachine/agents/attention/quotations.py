"""Tells an author's own words from what they quote, in linear time."""

import re

# Takes the place of one word, and never matches a name.
OMITTED = "\0"
_MAY_QUOTE = re.compile(r'[>`"“„«「『&~]').search
# Fenced code, closed or not; Discord's and Slack's quotation of all that follows; and one quoted
# line. An unclosed fence within a sentence is only punctuation. Slack's API escapes the sign `>`.
# That sign before a digit or punctuation is a comparison or an emoticon.
_BLOCK = re.compile(
    r"```.*?```|^~~~.*?^~~~"
    r"|^[ \t]*+```(?!.*?```).*|(?:```|^~~~)[\w+#-]*+[ \t\r]*+\n.*"
    r"|^[ \t]*+(?:>|&gt;){3} .*"
    r"|^[ \t]*+(?:>|&gt;)++(?=[ @]|<@|[^\W\d_])[^\n]*+",
    re.DOTALL | re.MULTILINE,
)
# A straight quotation mark that follows a word or a number is a closing one, or means inches.
_INLINE = re.compile(
    r'``(?:[^`]|`(?!`))++``|`[^`]++`|(?<!\w)"[^"\n]++"'
    r"|“[^“”\n]++”|„[^„“”\n]++[“”]|«[^«»\n]++»|「[^「」\n]++」|『[^『』\n]++』"
)


def own_words(text: str) -> str:
    """Returns a message without its quoted lines, its code and its passages in quotation marks.

    Words that are all in one pair of quotation marks are kept, since transcribers write some
    utterances so, unless they hold code or an @handle, which nobody speaks.
    """
    if not _MAY_QUOTE(text):
        return text
    # A block ends the sentence before it, so a name that follows it opens a new one.
    text, blocks = _BLOCK.subn(".\n", text)
    if blocks:
        text = text.lstrip(". \t\r\n")
    elif "`" not in text and "@" not in text and _INLINE.fullmatch(text.strip()):
        return text
    return _INLINE.sub(OMITTED, text)
