"""Learning what a chat template writes, by rendering made-up chats and comparing the texts.

`probes` renders them. `turn` finds what surrounds a reply, thinking included. `arguments` finds
the style of a call's arguments, and `calls` the rest. `check` tries the result on further chats.
Nothing here knows a model's name or a template's markers.
"""

from grammarx.constraints.tools.learning.calls import learn_format
from grammarx.constraints.tools.learning.probes import Prober
from grammarx.constraints.tools.learning.turn import Turn, learn_turn

__all__ = ["Prober", "Turn", "learn_format", "learn_turn"]
