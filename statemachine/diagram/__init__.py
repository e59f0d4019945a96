"""Pictures of a definition, and of a snapshot on them.

Start at `chart.py`, which divides a machine into pictures and lays them out. It rests on `picture`
(what one picture holds), `dot` (its DOT), `geometry` (whether it can be read) and `renderer`
(Graphviz). The words come from `causes`, `timers`, `labels` and `legend`. `cards` and `focus` show
one state, `frames` and `gallery` a snapshot, and `page` all of it as Markdown.
"""
