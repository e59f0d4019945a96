"""Tells people and programs what the machines emit, by reading the step log.

Start with `receiver.py`, which `notifier.py` (people) and `webhook.py` (programs) extend.
`outbox.py` keeps in the store the messages that are waiting or set aside.
"""
